"""The lab's commands."""

import typer

app = typer.Typer()
