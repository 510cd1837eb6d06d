"""`doorward evaluate`: error rates of our algorithms on samples, or of any matcher from its scores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from doorward.cli import lab_options as options

if TYPE_CHECKING:
    from doorward.lab.evaluation.blocks import Data
    from doorward.lab.evaluation.evaluate import Plan
    from doorward.lab.evaluation.score_files.read import ScoreOptions
    from doorward.lab.evaluation.scored import Scored
    from doorward.lab.evaluation.scoring import Matcher


@dataclass(frozen=True)
class _Work:
    runs: "dict[str, Callable[[], Scored]]"
    """By name. They run one at a time, which bounds the memory."""
    data: "list[Data]"


def evaluate(
    what: Annotated[
        list[str] | None,
        Argument(
            metavar="MODALITY PATH | SCORES...",
            help="A modality and a folder of samples or a list of pairs. Or files of any matcher's scores.",
        ),
    ] = None,
    algorithm: options.Algorithms = None,
    protocol: Annotated[
        str | None,
        Option(help="pairs, lfw, all, fvc or open-set.", show_default="the folder's list, else all"),
    ] = None,
    pairs: Annotated[Path | None, Option(help="A pairs.csv or LFW's pairs.txt that lies elsewhere.")] = None,
    pattern: Annotated[
        str | None, Option(help="A regular expression whose brackets hold the person.")
    ] = None,
    folds: Annotated[
        int | None, Option(min=2, help="Relearn, and score only people outside training.")
    ] = None,
    seconds: Annotated[int, Option(min=0, help="Cut recordings into pieces this long; 0 for no cuts.")] = 10,
    genuine: Annotated[Path | None, Option(metavar="FILE", help="A list of genuine scores.")] = None,
    impostor: Annotated[
        Path | None, Option(metavar="FILE", help="The impostors' scores to go with it.")
    ] = None,
    distances: Annotated[
        bool | None,
        Option("--distances/--similarities", help="Whether a file's lower or higher scores match."),
    ] = None,
    column: Annotated[
        str | None, Option(metavar="NAME", help="The column that holds a file's scores.")
    ] = None,
    report: options.Report = None,
    plots: options.Plots = None,
    scores: Annotated[Path | None, Option(metavar="FILE", help="Also write every pair's score.")] = None,
    scores_format: Annotated[str, Option(metavar="NAME", help="csv, pyeer, bob or bob-measure.")] = "csv",
    dpi: options.Dpi = None,
    rate: options.Rate = None,
    channel: options.Channel = None,
    liveness: options.Liveness = False,
    cores: options.Cores = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure error rates on a data set, or from any matcher's scores."""
    from doorward.lab.evaluation import report as reports
    from doorward.lab.evaluation.blocks import print_blocks
    from doorward.lab.evaluation.evaluate import plan
    from doorward.lab.evaluation.score_files.read import ScoreOptions
    from doorward.lab.evaluation.score_files.write import WRITERS, files_of
    from doorward.lab.evaluation.scoring import Matcher
    from doorward.lab.evaluation.summary import summarise

    words = what or []
    if _names_a_modality(words):
        if len(words) != 2:
            raise BadParameter("after the modality, give one folder of samples or one list of pairs")
        if genuine or impostor or column or distances is not None:
            raise BadParameter("to evaluate a file's scores, leave out the modality")
        modality, path, hints = words[0], Path(words[1]), options.hints(dpi, rate, channel)
        names = options.algorithms(modality, algorithm or ["default"])
        planned = replace(plan(modality, path, protocol, pattern, pairs), folds=folds, piece_s=seconds)
        work = _on_samples(planned, [Matcher(modality, name, hints, liveness, cores) for name in names])
    elif algorithm or protocol or pairs or folds or liveness:
        raise BadParameter(
            "--algorithm, --protocol, --pairs, --folds and --liveness need a modality and samples"
        )
    else:
        work = _on_files([*map(Path, words)], genuine, impostor, ScoreOptions(distances, column, pattern))

    if scores_format != "csv" and not scores:
        raise BadParameter("--scores-format needs --scores FILE")
    targets = _score_files(scores, [*work.runs])
    score_files = [file for target in targets.values() for file in files_of(target, scores_format)]
    options.check_outputs([report, *score_files], [file for source in work.data for file in source.files])
    options.check_plots(plots)

    summaries = []
    for name, run in work.runs.items():
        scored = replace(run(), algorithm=name)
        if name in targets:
            WRITERS[scores_format](targets[name], scored)
        summaries.append(summarise(scored))
        del scored
    if as_json:
        print(reports.as_json(summaries))
    else:
        print_blocks(reports.tables(summaries))
    if report or plots:
        from doorward.lab.evaluation.page import publish

        publish(reports.title(summaries), [*reports.page_blocks(summaries), *work.data], report, plots)


def _names_a_modality(words: list[str]) -> bool:
    """A misspelt modality counts too, so that it gets the message which lists the right ones."""
    from doorward.shared.site.plugins import modalities

    if not words:
        return False
    return words[0] in modalities() or (
        len(words) == 2 and words[0].isalpha() and not Path(words[0]).exists()
    )


def _on_samples(plan: "Plan", matchers: "list[Matcher]") -> _Work:
    from doorward.lab.evaluation.blocks import Data
    from doorward.lab.evaluation.evaluate import evaluate
    from doorward.lab.evaluation.scored import scored

    def run(matcher: "Matcher") -> "Scored":
        return scored(evaluate(matcher, plan))

    lists = [Data(plan.listing, [plan.listing])] if plan.listing else []
    data = [Data(plan.dataset.root, plan.dataset.paths()), *lists]
    return _Work({matcher.name: partial(run, matcher) for matcher in matchers}, data)


def _on_files(paths: list[Path], genuine: Path | None, impostor: Path | None, said: "ScoreOptions") -> _Work:
    from doorward.lab.evaluation.blocks import Data
    from doorward.lab.evaluation.score_files.read import read_scores, read_two_lists

    if bool(genuine) != bool(impostor) or not (paths or genuine):
        raise BadParameter(
            "give a modality and its samples, files of scores, or both --genuine and --impostor"
        )
    runs: list[tuple[Path, Callable[[], Scored]]] = [(p, partial(read_scores, p, said)) for p in paths]
    if genuine and impostor:
        runs.append((genuine, partial(read_two_lists, genuine, impostor, said)))
        paths = [*paths, genuine, impostor]
    names = [path.stem.removesuffix("-genuine") for path, _ in runs]
    if len(set(names)) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    named = {name: run for name, (_, run) in zip(names, runs, strict=True)}
    return _Work(named, [Data(path, [path]) for path in paths])


def _score_files(path: Path | None, names: list[str]) -> dict[str, Path]:
    """Where each algorithm's scores go."""
    return (
        {name: path.with_stem(f"{path.stem}-{name}") if names[1:] else path for name in names} if path else {}
    )
