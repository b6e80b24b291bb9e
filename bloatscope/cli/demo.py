"""`bloatscope demo`."""

from __future__ import annotations

from typing import Annotated

import typer

from bloatscope.cli.common import Db, open_store, print_table, say

commands = typer.Typer()


@commands.command()
def demo(
    remove: Annotated[bool, typer.Option("--remove", help="Delete the demo runs instead.")] = False, db: Db = None
) -> None:
    """Load invented runs to try things on: five incidents with healthy twins, and six weeks of a support agent."""
    from bloatscope.demo import INCIDENTS, load_demo, remove_demo
    from bloatscope.text.wording import format_count

    if remove:
        say(f"Removed {format_count(remove_demo(open_store(db)), 'demo run')}.")
        return
    say(f"{load_demo(open_store(db)).summary()} All of them are invented, and tagged demo=invented.")
    print_table(("run", "call", "story"), [(incident.name, incident.call, incident.story) for incident in INCIDENTS])
