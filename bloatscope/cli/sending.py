"""Options and progress for the commands that ask a model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bloatscope.cli.common import make_inert, say
from ingest.errors import Refusal

if TYPE_CHECKING:
    from bloatscope.providers.endpoints import Endpoint
    from bloatscope.providers.jobs import Job

_CAP = "Stop before spending more. For a model with no price, each dollar allows 200,000 tokens."
MaxCost = Annotated[float, typer.Option(metavar="USD", min=0, help=_CAP)]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", min=0.01, help="The longest silence to wait through.")]
Steps = Annotated[str, typer.Option(metavar="N|all", help="Carry on, with tools and user answered from the recording.")]
_POLL_SECONDS = 0.2


@contextmanager
def blame_option(flag: str) -> Iterator[None]:
    """Report a refusal as wrong usage of an option."""
    try:
        yield
    except Refusal as refusal:
        raise typer.BadParameter(str(refusal), param_hint=flag) from None


def wait_for(job: Job) -> None:
    """Show the progress, and then the receipt. Ctrl-C cancels the job, which keeps what has arrived."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    def describe() -> Text:
        return Text(make_inert(f"{job.describe_progress()} Ctrl-C stops and keeps the replies."))

    try:
        with Live(console=Console(stderr=True), get_renderable=describe, transient=True, redirect_stdout=False):
            while not job.ended.wait(_POLL_SECONDS):
                pass
    except KeyboardInterrupt:
        job.sender.cancel()
        job.ended.wait()
    say(f"Sent to {job.sender.endpoint.label}: {job.sender.receipt}.")


def connect_for_runs(url: str | None, model: str | None, recorded: list[str]) -> Endpoint:
    """Connect to the model that was asked for, or else to the one that the runs used."""
    from bloatscope.providers import endpoints

    if not model and len(recorded) > 1:
        raise Refusal(f"These runs used several models ({', '.join(recorded)}). Choose one to ask with --model NAME.")
    if target := endpoints.connect_from_options(url, model, next(iter(recorded), None)):
        return target
    raise Refusal(f"Nothing is connected that serves the model. {endpoints.HOW_TO_CONNECT}")
