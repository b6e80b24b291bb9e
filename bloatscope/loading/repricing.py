"""Sets the user's own price or window for a model, and brings the stored runs up to date."""

from __future__ import annotations

from collections.abc import Callable

from msgspec.structs import replace

from bloatscope.loading.refreshing import refresh_runs
from bloatscope.store import Store, listing, states, user
from bloatscope.tokens.prices import MILLION, PriceOverride, Prices
from ingest.jsonio import JsonObject


def list_prices(store: Store, model: str | None = None) -> list[JsonObject]:
    """Lists today's dollars a million tokens, for one model or for all that are stored or that the user has priced."""
    with store.reading():
        overrides = user.read_settings(store).prices
        stored = {row["model"]: row for row in listing.list_models(store)}
    prices, rows = Prices(overrides), []
    for name in [_spell_model(model, *stored)] if model else dict.fromkeys([*stored, *overrides]):
        rates, own, known = prices.rates(name), prices.own(name), stored.get(name, {})
        rows.append(
            {"model": name, "calls": known.get("calls", 0)}
            | {key: rates and round(getattr(rates, key) * MILLION, 9) for key in ("input", "cached", "output")}
            | {"window": known["window"] if known else prices.window(name)}
            | {"yours": [key for key in own.__struct_fields__ if getattr(own, key) is not None]}
        )
    return rows


def set_price(
    store: Store,
    model: str,
    figures: JsonObject,
    *,
    reset: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> int:
    """Saves a model's figures, and counts the runs that changed. Those that are None stay, unless `reset`."""
    with store.writing():
        settings = user.read_settings(store)
        model = _spell_model(model, *settings.prices, *(row["model"] for row in listing.list_models(store)))
        own = PriceOverride() if reset else settings.prices.get(model, PriceOverride())
        own = replace(own, **{key: figure for key, figure in figures.items() if figure is not None})
        prices = {name: kept for name, kept in (settings.prices | {model: own}).items() if kept != PriceOverride()}
        user.save_settings(store, new := replace(settings, prices=prices))
        run_ids = listing.list_runs_using(store, model)
        states.carry_stamp(store, settings.stamp(), new.stamp(), but_for=run_ids)
    return len(refresh_runs(store, run_ids, progress))


def _spell_model(model: str, *known: str) -> str:
    return next((name for name in known if name.lower() == model.strip().lower()), model.strip())
