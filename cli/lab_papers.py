"""`doorward paper` repeats the papers' evaluations, and `doorward study` records paper B's study."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, Typer, confirm, prompt

from doorward.cli import lab_options as options
from doorward.cli.output import ask_passphrase

if TYPE_CHECKING:
    from doorward.lab.evaluation.blocks import Block
    from doorward.lab.study.sittings import Film, Participant
    from doorward.shared.framing import Pose

papers = Typer(help="The evaluations of the three papers that doorward builds on.", no_args_is_help=True)
study = Typer(help="Record paper B's study of guided face capture.", no_args_is_help=True)

Folder = Annotated[Path, Argument(help="The study's folder.")]
Code = Annotated[str, Argument(help="The participant's code, such as p01. Not their name.")]
Mode = Annotated[str, Argument(help="E1 no help, E2 tones, E3 instructions, E4 both.")]
Camera = Annotated[str, Option(help="A camera's number, a stream's address or a video file.")]
Seconds = Annotated[float, Option(min=0.1, max=600, help="How long to film.")]
_passphrase = partial(ask_passphrase, "DOORWARD_STUDY_PASSPHRASE", "The study's passphrase")


@papers.command()
def a(
    sets: options.Sets,
    protocol: Annotated[str | None, Option(help="As for evaluate. The paper's own is fvc.")] = None,
    report: options.Report = None,
    plots: options.Plots = None,
    dpi: options.Dpi = None,
    rate: options.Rate = None,
    channel: options.Channel = None,
    cores: options.Cores = None,
) -> None:
    """Paper A's published error rates, beside its methods and our defaults on your sets."""
    from doorward.lab.papers import a as paper

    paths = {modality: Path(path) for modality, path in options.by_modality(sets).items()}
    _show(paper.TITLE, paper.report(paths, options.hints(dpi, rate, channel), protocol, cores), report, plots)


@papers.command()
def b(
    logs: Annotated[list[Path], Argument(help="A study's folder, or its logs.")],
    report: options.Report = None,
    plots: options.Plots = None,
) -> None:
    """Paper B's analysis of a study: usable frames, thirds, t-tests and box plots."""
    from doorward.lab.evaluation.blocks import Data
    from doorward.lab.papers import b as paper
    from doorward.lab.study.logs import log_files, read_logs

    if plots and any(plots.resolve().is_relative_to(path.resolve()) for path in logs):
        raise BadParameter("--plots must lie outside the study's folder, where every CSV file is a log")
    read, data = read_logs(logs), [Data(path, log_files([path])) for path in logs]
    _show(paper.title(read), [*paper.report(read), *data], report, plots)


@papers.command()
def c(
    manifest: Annotated[Path, Argument(help="The trial's manifest.")],
    results: Annotated[Path, Argument(help="What `doorward trial --out` wrote.")],
    report: options.Report = None,
    plots: options.Plots = None,
) -> None:
    """Paper C's measures of a finished trial, by group and overall."""
    from doorward.lab.evaluation.blocks import Data
    from doorward.lab.manifest import read_manifest
    from doorward.lab.papers import c as paper
    from doorward.lab.trial_report import read_results
    from doorward.shared.site.policy import Policy

    trial = read_manifest(manifest)
    blocks = paper.report(read_results(results, trial), len(trial.enrolments), Policy())
    data = [Data(path, [path]) for path in (manifest, results)]
    _show(paper.TITLE, [*blocks, *data], report, plots)


@study.command()
def enrol(
    folder: Folder,
    code: Code,
    mode: Mode,
    camera: Camera = "0",
    seconds: Seconds = 45,
    algorithm: Annotated[str, Option(metavar="NAME", help="The paper's is sift.")] = "sift",
) -> None:
    """The first sitting: with consent, keep the best frame's template."""
    from doorward.lab.study.sittings import Participant, first_sitting
    from doorward.shared.site.plugins import load_algorithm

    participant, matcher = Participant(folder, code, mode.upper()), load_algorithm("face", algorithm)
    passphrase = _passphrase(twice=True)
    with _sitting(participant, "first sitting", camera, seconds) as (frames, on_pose):
        template = first_sitting(matcher, frames, on_pose)
    participant.save_template(matcher, template, passphrase)
    print(f"Enrolled. For the second sitting: doorward study record {folder} {code} {participant.mode}")


@study.command()
def record(folder: Folder, code: Code, mode: Mode, camera: Camera = "0", seconds: Seconds = 45) -> None:
    """The second sitting: with consent, log every frame's score, then delete the template."""
    from doorward.lab.study.sittings import Participant, second_sitting

    participant = Participant(folder, code, mode.upper())
    matcher, template = participant.load_template(_passphrase(twice=False))
    with _sitting(participant, "second sitting", camera, seconds) as (frames, on_pose):
        log = second_sitting(matcher, template, frames, on_pose)
    participant.finish(log)
    print(f"{participant.log}: {len(log)} frames, {sum(frame.score is not None for frame in log)} usable.")


@study.command()
def example(
    folder: Annotated[Path, Argument(help="A new folder.")],
    people: Annotated[int, Option(min=1, max=1000)] = 20,
) -> None:
    """Write generated logs, so that a class can run `paper b` without holding a study."""
    from doorward.lab.study.example import write_example

    write_example(folder, people)
    print(
        f"{folder}: generated logs of {people} people. Nobody was filmed, so they say nothing of real ones."
    )
    print(f"To analyse them: doorward paper b {folder} --report example.html")


def _show(title: str, blocks: "Iterable[Block]", report: Path | None, plots: Path | None) -> None:
    from doorward.lab.evaluation.blocks import print_blocks

    options.check_outputs([report])
    options.check_plots(plots)
    blocks = list(blocks)
    print_blocks(blocks)
    if report or plots:
        from doorward.lab.evaluation.page import publish

        publish(title, blocks, report, plots)


@contextmanager
def _sitting(
    participant: "Participant", name: str, camera: str, seconds: float
) -> "Iterator[tuple[Film, Callable[[Pose], None]]]":
    """Asks for consent, gives the mode's guidance, and only then opens the camera."""
    from doorward.bus.errors import Problem
    from doorward.lab.study import sittings
    from doorward.lab.study.film import film
    from doorward.lab.study.tones import tones

    print(f"Read this aloud: {sittings.CONSENT}")
    if not confirm("Does the participant agree?", default=False):
        raise Problem("no consent, so nothing was recorded")
    participant.note_consent(name)
    with_tones = participant.mode in sittings.WITH_TONES
    guidance = [sittings.INSTRUCTIONS] * (participant.mode in sittings.WITH_INSTRUCTIONS)
    for text in guidance + [sittings.TONE_GUIDE] * with_tones:
        print(f"Read this aloud: {text}")
    prompt(f"Press Enter to film for {seconds:g} s", default="", show_default=False)
    with (
        tones() if with_tones else nullcontext(lambda pose: None) as on_pose,
        film(camera, seconds) as frames,
    ):
        yield frames, on_pose
