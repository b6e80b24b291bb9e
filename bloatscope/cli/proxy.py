"""`bloatscope proxy`."""

from __future__ import annotations

from typing import Annotated

import typer

from bloatscope.cli.common import Db, parse_pairs, say
from bloatscope.paths import store_path
from bloatscope.text.wording import format_percent
from ingest.errors import Refusal

commands = typer.Typer()


@commands.command()
def proxy(
    upstream: Annotated[str, typer.Option(metavar="URL", help="The provider. A request's path is added to this URL.")],
    port: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=65535, help="Default: 8787, or the next free. 0: any free.")
    ] = None,
    trim: Annotated[
        list[str] | None, typer.Option(metavar="POLICY", help="Trim requests: auto, a trim, or a policy file.")
    ] = None,
    share: Annotated[
        float | None, typer.Option(metavar="X", help="Trim only this share of the conversations, from 0 to 1.")
    ] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="K=V", help="Tag every run.")] = None,
    redact: Annotated[bool, typer.Option("--redact", help="Mask API keys in what is stored.")] = False,
    redact_pattern: Annotated[
        list[str] | None, typer.Option(metavar="REGEX", help="Mask whatever matches this there, and API keys.")
    ] = None,
    db: Db = None,
) -> None:
    """Record an agent's calls, and trim them if asked. Point the agent's base URL here."""
    from bloatscope.proxy.server import run_proxy
    from bloatscope.proxy.trimming import ARM_TAG, Trimmer
    from bloatscope.proxy.upstream import Upstream
    from bloatscope.trims.policy import read_policy
    from bloatscope.trims.runtime import read_runtime_policy
    from ingest.options import Options

    target, path = Upstream(upstream), store_path(db).resolve()
    options = Options(redact=redact, redact_patterns=tuple(redact_pattern or ()))
    tags = {key: value for key, value in parse_pairs(tag, "--tag").items() if value}
    if share is not None and not 0 <= share <= 1:
        raise Refusal("--share must be from 0 to 1, such as 0.5 for half of the conversations.")
    if share is not None and not trim:
        raise Refusal("--share needs a policy to apply, such as --trim auto.")
    if share is not None and ARM_TAG in tags:
        raise Refusal(f"--share sets the tag {ARM_TAG} itself. Give your tag another name.")
    trims = [one for policy in trim or () for one in read_policy(policy)]
    if stateful := next((one for one in trims if one.NEEDS_MODEL or one.NEEDS_EARLIER_CALLS), None):
        raise Refusal(f"{stateful.NAME} needs more than the request. Use it through bloatscope.trim, with a state.")
    trims = read_runtime_policy(trims)
    share = 1 if share is None else share

    def welcome(url: str) -> None:
        say(f"The proxy is at {url} and relays to {target.origin}")
        say(f"Point your agent at it: OPENAI_BASE_URL={url if target.path else f'{url}/v1'}")
        say(f"  or ANTHROPIC_BASE_URL={url}, or GOOGLE_GEMINI_BASE_URL={url}")
        if trims:
            say(f"Trimming {format_percent(share)} of the conversations with {' '.join(map(str, trims))}.")
        say(f"Recording to {path}. Press Ctrl+C to stop.")

    if not run_proxy(target, port, path, options, tags, Trimmer(trims, share) if trims else None, welcome):
        raise typer.Exit(1)
