"""Replays recorded attempts at a throwaway door."""

from pathlib import Path
from typing import Annotated

import typer

from doorward.cli.lab_options import Dpi
from doorward.cli.output import quiet_logs
from doorward.cli.run import stop_on_signals


def trial(
    manifest: Annotated[Path, typer.Argument(help="A CSV with attempt,person,modality,file.")],
    out: Annotated[Path | None, typer.Option(help="Write attempt,outcome,person,reason,ms here.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write paper C's report here, as HTML.")] = None,
    rule: Annotated[str, typer.Option(help="scores, all, any or k-of-n.")] = "scores",
    k: Annotated[int | None, typer.Option("--k", help="For k-of-n.")] = None,
    require: Annotated[
        list[str] | None, typer.Option(help="A required modality; repeat it for more.")
    ] = None,
    budget: Annotated[float, typer.Option(help="False accepts per attempt.")] = 1e-4,
    algorithm: Annotated[
        list[str] | None, typer.Option(help="Such as face=sift.", metavar="MODALITY=NAME")
    ] = None,
    dpi: Dpi = None,
    rate: Annotated[float | None, typer.Option(min=1, help="In Hz, of signals that do not say.")] = None,
) -> None:
    """Enrol and replay recorded attempts through the real services and broker."""
    from rich.console import Console
    from rich.progress import track

    from doorward.cli.lab_options import check_outputs
    from doorward.lab import trial as lab
    from doorward.lab.manifest import read_manifest
    from doorward.lab.trial_report import print_summary, trial_data, write_report, write_results
    from doorward.shared.readers.samples import Hints
    from doorward.shared.site import plugins

    quiet_logs()
    stop_on_signals()
    listed, hints = read_manifest(manifest), Hints(dpi, rate)
    policy = lab.policy_for(listed, rule=rule, k=k, require=require, budget=budget)
    pairs = (choice.partition("=") for choice in algorithm or [])
    algorithms = {modality: plugins.algorithm_name(modality, name) for modality, _, name in pairs}
    data = trial_data(manifest, listed)
    check_outputs([out, report], [file for source in data for file in source.files])

    notes = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if any(len(paths) > 1 for attempt in listed.attempts for paths in attempt.files.values()):
        notes.print(
            "A door scores one sample per modality, so only an attempt's first file of each is presented."
        )
    with lab.trial_site(policy, hints, algorithms) as site:
        enrolling = track(listed.enrolments.items(), "Enrolling", console=notes, transient=True)
        people = {lab.enrol(site, person, files, hints, notes.print): person for person, files in enrolling}
        people.pop(None, None)
        attempts = track(listed.attempts, "Replaying", console=notes, transient=True)
        results = [lab.replay(site, attempt, people) for attempt in attempts]
    if out:
        write_results(out, results)
    if report:
        write_report(report, results, len(people), policy, data)
    print(
        f"{len(people)} people enrolled; the door requires {', '.join(policy.require)} under the {rule} rule."
    )
    print_summary(results)
