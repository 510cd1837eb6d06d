"""The lab's commands. Each imports its work when it runs, so that `--help` is instant."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from doorward.cli import lab_evaluate, lab_papers
from doorward.cli import lab_options as options

app = Typer()
app.add_typer(lab_papers.papers, name="paper")
app.add_typer(lab_papers.study, name="study")


@app.command()
def compare(
    modality: options.Modality,
    a: Annotated[Path | None, Argument(help="The enrolled sample.")] = None,
    b: Annotated[Path | None, Argument(help="The probe.")] = None,
    pairs: Annotated[Path | None, Option(metavar="IN.csv", help="A list with columns enrol,probe.")] = None,
    out: Annotated[Path | None, Option(metavar="OUT.csv", help="Where the list's scores go.")] = None,
    algorithm: Annotated[str, Option(metavar="NAME")] = "default",
    fmr: Annotated[float, Option(min=1e-12, max=0.5, help="The false-match rate that makes a match.")] = 1e-3,
    dpi: options.Dpi = None,
    rate: options.Rate = None,
    channel: options.Channel = None,
    liveness: options.Liveness = False,
    cores: options.Cores = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare two samples, or every pair in a list. A higher score means more alike."""
    import json
    from dataclasses import asdict

    from doorward.lab.evaluation.compare import COLUMNS, compare_list, compare_two, read_pairs
    from doorward.lab.evaluation.scoring import Matcher
    from doorward.lab.manifest import listed_path
    from doorward.shared.readers.writers import format_table, write_table

    matcher = Matcher(
        modality, algorithm, options.hints(dpi, rate, channel, aloud=not pairs), liveness, cores
    )
    if a and b and not (pairs or out):
        verdict = compare_two(matcher, a, b, fmr)
        print(json.dumps(asdict(verdict)) if as_json else verdict)
        return
    if a or as_json or not pairs:
        raise BadParameter("give either two samples, or --pairs IN.csv --out OUT.csv")
    listed = read_pairs(pairs)
    names = {name for pair in listed for name in pair}
    options.check_outputs([out], [pairs, *(listed_path(pairs.parent, name) for name in names)])
    rows = compare_list(matcher, pairs.parent, listed)
    if out:
        write_table(out, COLUMNS, rows)
    else:
        print(format_table(COLUMNS, rows), end="")
    reasons = [f"{enrol} and {probe}: {reason}" for enrol, probe, _, reason in rows if reason]
    first = f" The first: {reasons[0]}" if reasons else ""
    print(f"Scored {len(rows) - len(reasons):,} pairs and refused {len(reasons):,}.{first}", file=sys.stderr)


app.command()(lab_evaluate.evaluate)


@app.command()
def crosscheck(
    modality: options.Modality,
    paths: Annotated[list[Path], Argument(help="Folders of samples.")],
    algorithm: options.Algorithms = None,
    dpi: options.Dpi = None,
    rate: options.Rate = None,
    channel: options.Channel = None,
    cores: options.Cores = None,
) -> None:
    """Check stated false-match rates on people whom a calibration has not seen."""
    from doorward.lab.evaluation.blocks import print_blocks
    from doorward.lab.evaluation.crosscheck import crosscheck
    from doorward.lab.evaluation.scoring import Matcher

    for name in options.algorithms(modality, algorithm or ["default"]):
        matcher = Matcher(modality, name, options.hints(dpi, rate, channel), cores=cores)
        print_blocks(crosscheck(matcher, paths))


@app.command()
def inspect(
    modality: options.Modality,
    sample: Annotated[Path, Argument(help="The sample to show.")],
    other: Annotated[Path | None, Argument(help="A second sample, to show their comparison.")] = None,
    algorithm: options.Algorithms = None,
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the pictures go.")] = Path(),
    dpi: options.Dpi = None,
    rate: options.Rate = None,
    channel: options.Channel = None,
) -> None:
    """Draw every stage of a sample, with one picture for each algorithm."""
    from doorward.bus.errors import Problem
    from doorward.lab.evaluation.datasets import STAGES_ENDING
    from doorward.lab.evaluation.inspection import write_stages
    from doorward.lab.evaluation.scoring import Matcher

    options.check_folder(out, "--out")
    problems = []
    names = options.algorithms(modality, algorithm or ["all"])
    for name in names:
        path = out / f"{sample.stem}-{name}{STAGES_ENDING}"
        try:
            matcher = Matcher(modality, name, options.hints(dpi, rate, channel))
            titles = write_stages(path, matcher, [sample, other] if other else [sample])
        except Problem as problem:
            problems.append((name, problem))
        else:
            print(f"{path}: {'; '.join(titles)}")
    if len(problems) == len(names):
        raise problems[0][1]
    for name, cause in problems:
        print(f"No picture for {name}: {cause}", file=sys.stderr)


@app.command()
def strangers(
    sets: options.Sets,
    attempts: Annotated[int, Option(min=1, max=10**7, help="How many by strangers.")] = 1_000_000,
    people: Annotated[int | None, Option(min=1, help="How many enrol.", show_default="two in three")] = None,
    rule: Annotated[str, Option(help="scores, all, any or k-of-n.")] = "scores",
    k: Annotated[int | None, Option(help="For k-of-n.")] = None,
    extra: Annotated[
        list[str] | None, Option(metavar="MODALITY", help="Only adds evidence.", show_default="ecg and pulse")
    ] = None,
    budget: Annotated[
        float | None, Option(help="False accepts per attempt.", show_default="the door's")
    ] = None,
    algorithm: Annotated[list[str] | None, Option(metavar="MODALITY=NAME")] = None,
    relearn: Annotated[
        bool, Option("--relearn", help="Learn only from people who take no other part.")
    ] = False,
    early_looks: Annotated[
        bool, Option("--early-looks", help="Take the fingerprints as from an R307, row by row.")
    ] = False,
    dpi: options.Dpi = None,
    rate: options.Rate = None,
    channel: options.Channel = None,
    cores: options.Cores = None,
    as_json: options.AsJson = False,
) -> None:
    """Join data sets into virtual people, and count whom a door's rules let in."""
    import json
    from dataclasses import asdict

    from doorward.lab.evaluation.blocks import print_blocks
    from doorward.lab.evaluation.combinations import asked_policy
    from doorward.lab.evaluation.datasets import scan
    from doorward.lab.evaluation.early import extract_sets
    from doorward.lab.evaluation.scoring import Matcher
    from doorward.lab.evaluation.strangers import measure, report

    names, hints = options.by_modality(algorithm or []), options.hints(dpi, rate, channel)
    datasets = {modality: scan(Path(path), modality) for modality, path in options.by_modality(sets).items()}
    policy = asked_policy(list(datasets), extra, rule=rule, k=k, budget=budget)
    matchers = {m: Matcher(m, names.get(m, "default"), hints, cores=cores) for m in datasets}
    extracted, early = extract_sets(matchers, datasets, early_looks=early_looks)
    findings = measure(extracted, policy, attempts, people, relearn, early)
    if as_json:
        print(json.dumps(asdict(findings), indent=2))
    else:
        print_blocks(report(findings))


@app.command()
def generate(
    modality: options.Modality,
    folder: Annotated[Path, Argument(help="A new folder.")],
    people: Annotated[int, Option(min=1, max=100_000)] = 20,
    samples: Annotated[int, Option(min=1, max=100, help="For each person.")] = 4,
    noise: Annotated[float, Option(min=0, max=10, help="1 is as strong as the sample itself.")] = 0,
) -> None:
    """Write generated samples, for a class without data of its own."""
    from doorward.lab.evaluation.classroom import write_people

    written = write_people(modality, folder, people, samples, noise)
    print(
        f"{folder}: {written} people, {samples} samples each. Error rates on them say nothing of real people."
    )
    if written < people:
        print(f"Faces are variations of {written} public-domain portraits, so there are no more people.")
