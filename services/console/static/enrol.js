// Takes an enrolment's samples from a door's sensor, this device's camera or files, and says how each went.

import { Camera } from "./camera.js";
import { Guide, direction } from "./guide.js";
import { pause, post, write } from "./requests.js";
import { element, showSamples, thumbnail } from "./sample_list.js";

const MOST_REFUSALS = 5;
const BETWEEN_SAMPLES_MS = 1000;
const ADVICE = {
  odd: "Remove what does not match.",
  unsettled: "They do not match each other: take another, to see which is the odd one.",
  taken: "Remove it and take another. For a twin, allow a lookalike below.",
};

const { draft, advised, tones, mostBytes } = document.getElementById("enrolment").dataset;
const sounds = document.querySelector("[name=tones]");
const lookalike = document.querySelector("[name=lookalike]");
const guide = new Guide(() => ({ mode: sounds.checked ? "both" : "none", directions: true, volume: 4, ...JSON.parse(tones) }));

/** The sensor or camera that is in use. There is one at a time, since one person stands before it. */
let running = new AbortController();

class Panel {
  /** Files that are waiting their turn, or were refused. */
  files = [];
  /** Settles when every file that was chosen has been checked. */
  checked = Promise.resolve();
  /** Checks and removals that the console has yet to answer. */
  unsettled = new Set();
  pictures = new Map();

  constructor(section) {
    this.find = (selector) => section.querySelector(selector);
    Object.assign(this, section.dataset); // modality, prompt and progress
    this.hints = section.querySelectorAll("details input");
    this.samples = JSON.parse(this.progress).samples;
    this.show();
    lookalike.addEventListener("change", () => this.samples.length && this.change("judge"));
    this.find("[name=duress]")?.addEventListener("change", ({ target }) => (this.find("[name=part]").disabled = target.checked));
    const work = {
      sensor: (button) => this.run((signal) => this.fromSensor(button.value, signal)),
      camera: () => this.run((signal) => this.fromCamera(signal)),
      clear: () => this.clear(),
      stop: () => running.abort(),
    };
    section.onclick = ({ target }) => work[target.dataset.do]?.(target);
    this.find("[type=file]").onchange = ({ target }) => this.fromFiles(target);
  }

  async run(work) {
    running.abort();
    const { signal } = (running = new AbortController());
    const stop = this.find("[data-do=stop]");
    const opener = document.activeElement;
    this.latest = signal;
    this.refusals = 0;
    this.find(".refusals").replaceChildren();
    stop.hidden = false;
    try {
      await work(signal);
    } catch (error) {
      if (!signal.aborted) this.refuse(error.message);
    }
    if (this.latest !== signal) return;
    if (document.activeElement === stop) opener.focus();
    stop.hidden = true;
    this.sumUp();
  }

  async fromSensor(door, signal) {
    for (const goal = this.goal(); this.wants(goal, signal); ) {
      this.tell(`${this.prompt} at ${door}: sample ${this.ofThisPart + 1} of ${goal}.`);
      this.note(await this.send("sensor", { door }, null, signal));
    }
  }

  async fromCamera(signal) {
    const camera = new Camera(this.find(".viewfinder"));
    try {
      await camera.open(this.modality === "vein" ? "environment" : "user");
      camera.show(this.modality);
      for (const goal = this.goal(); this.wants(goal, signal); ) {
        this.tell(`${this.prompt}: sample ${this.ofThisPart + 1} of ${goal}.`);
        await (this.modality === "vein" ? this.shutter(signal) : pause(BETWEEN_SAMPLES_MS));
        for await (const frame of camera.frames(this.modality, signal)) {
          const { guidance, taken, refusal } = this.note(await this.send("frame", {}, frame));
          if (taken || refusal) break;
          if (!guidance) continue;
          camera.viewfinder.dataset.pose = guidance.advice ?? guidance.pose;
          write(this.find(".feedback"), `${direction(guidance)}.`);
          guide.follow(guidance);
        }
      }
    } finally {
      camera.close();
      guide.hush();
      await post(`/enrol/camera-off?${new URLSearchParams({ draft })}`);
    }
  }

  async shutter(signal) {
    const button = this.find("[data-do=shoot]");
    button.hidden = false;
    button.focus();
    await new Promise((resolve) => (button.onclick = signal.onabort = resolve));
    button.hidden = true;
  }

  /** Files join a queue of this panel's own, which nothing else on the page cuts short. */
  fromFiles(input) {
    const hints = Object.fromEntries([...this.hints].filter((hint) => hint.value).map((hint) => [hint.name, hint.value]));
    for (const file of input.files) {
      const entry = { label: file.name, part: this.part, verdict: { kind: "waiting" } };
      this.files.push(entry);
      this.queue(() => this.files.includes(entry) && this.check(entry, file, hints));
    }
    input.value = "";
    this.show();
  }

  async check(entry, file, hints) {
    this.tell(`Checking ${file.name}.`);
    try {
      if (file.size > mostBytes) throw new Error(`it is larger than ${mostBytes / 1e6} MB: save a smaller copy`);
      const progress = await this.send("file", { ...hints, name: file.name, part: entry.part }, file);
      entry.picture = thumbnail(progress.thumbnail);
      if (progress.refusal) throw new Error(progress.refusal);
      if (this.files.includes(entry)) this.forget(entry);
      else await this.send("clear", { number: progress.taken }); // It was removed while it was being checked.
    } catch (error) {
      entry.verdict = { kind: "refused", reason: error.message };
      write(this.find("[data-announce]"), `${file.name}: ${error.message}`);
    }
    this.show();
    if (!this.waiting.length) this.sumUp();
  }

  get waiting() {
    return this.files.filter(({ verdict }) => verdict.kind === "waiting");
  }

  forget(entry) {
    this.files = this.files.filter((other) => other !== entry);
  }

  remove(sample) {
    if (sample.number) return this.change("clear", { number: sample.number });
    this.forget(sample);
    this.show();
    this.sumUp();
  }

  clear() {
    if (this.latest === running.signal) running.abort();
    this.files = [];
    this.find(".refusals").replaceChildren();
    this.queue(() => this.change("clear")); // Before any file that is chosen next.
  }

  change(action, query) {
    return this.track(this.send(action, query).then(() => this.sumUp(), (error) => this.refuse(error.message)));
  }

  queue(work) {
    this.checked = this.track(this.checked.then(work));
  }

  track(work) {
    this.unsettled.add(work);
    return work.finally(() => this.unsettled.delete(work));
  }

  async send(action, query = {}, body = null, signal = undefined) {
    const choices = { draft, modality: this.modality, part: this.part, lookalike: lookalike.checked };
    const progress = await post(`/enrol/${action}?${new URLSearchParams({ ...choices, ...query })}`, body, signal);
    if (progress.guidance) return progress;
    if (progress.taken) this.pictures.set(progress.taken, thumbnail(progress.thumbnail));
    this.samples = progress.samples;
    this.show();
    return progress;
  }

  /** Counts a sensor's or a camera's failures, so that it is not asked for ever. */
  note(progress) {
    if (progress.taken && progress.samples.at(-1).verdict.kind !== "good") this.refusals += 1;
    if (progress.refusal) this.refuse(`Not usable: ${progress.refusal}.`);
    return progress;
  }

  get part() {
    const duress = this.find("[name=duress]:checked");
    if (duress) return duress.value;
    return this.find("[name=part]")?.value.toLowerCase().split(/\s+/).filter(Boolean).join(" ") ?? "";
  }

  /** How many good samples there are of the finger or hand that is being taken. */
  get ofThisPart() {
    return this.samples.filter(({ part, verdict }) => verdict.kind === "good" && (part ?? "") === this.part).length;
  }

  goal() {
    return Math.max(Number(advised), this.ofThisPart + 1);
  }

  wants(goal, signal) {
    const belongsToAnother = this.refusals && this.samples.at(-1)?.verdict.kind === "taken";
    return this.ofThisPart < goal && this.refusals < MOST_REFUSALS && !belongsToAnother && !signal.aborted;
  }

  show() {
    const badge = this.find("[data-count]");
    this.count = this.samples.filter(({ verdict }) => verdict.kind === "good").length;
    write(badge, this.count < advised ? `${this.count} of ${advised}` : `${this.count} taken`);
    badge.classList.toggle("good", this.count >= advised);
    const held = this.samples.map((sample) => ({ ...sample, picture: this.pictures.get(sample.number) }));
    showSamples(this.find(".taken"), [...held, ...this.files], (sample) => this.remove(sample));
  }

  sumUp() {
    const good = `${this.count || "No"} good sample${this.count === 1 ? "" : "s"}.`;
    const verdicts = this.samples.map(({ verdict }) => verdict);
    const owners = verdicts.filter(({ kind }) => kind === "taken").map(({ reason }) => `${reason[0].toUpperCase()}${reason.slice(1)}.`);
    const advice = verdicts.map(({ kind }) => ADVICE[kind]).filter(Boolean);
    const notes = this.samples.flatMap(({ notes }) => notes).map((note) => `Note: ${note}.`);
    this.tell(this.samples.length || this.files.length ? [good, ...new Set([...owners, ...advice, ...notes])].join(" ") : "");
  }

  tell(text) {
    write(this.find(".feedback"), text);
    guide.speech.follow(text ? [[text, "prompt"]] : []);
  }

  refuse(text) {
    this.refusals += 1;
    this.find(".refusals").append(element("li", {}, text));
  }
}

const panels = [...document.querySelectorAll("[data-modality]")].map((section) => new Panel(section));
const allWaiting = () => panels.flatMap((panel) => panel.waiting);
const allUnsettled = () => panels.flatMap((panel) => [...panel.unsettled]);
const finishing = document.getElementById("finishing");
let isHeld = false;

// Finish waits for checks and removals, so that what is enrolled is what is listed. A file refused meanwhile stops it.
document.getElementById("finish").addEventListener("submit", async (event) => {
  running.abort();
  write(finishing, "");
  if (event.submitter?.id === "cancel" || !allUnsettled().length) return;
  event.preventDefault();
  event.stopPropagation();
  write(finishing, "It finishes when the files have been checked.");
  if (isHeld) return;
  isHeld = true;
  const awaited = new Set();
  while (allUnsettled().length) {
    for (const entry of allWaiting()) awaited.add(entry);
    await Promise.all(allUnsettled());
  }
  isHeld = false;
  const refused = [...awaited].filter(({ verdict }) => verdict.kind === "refused").map(({ label }) => label);
  if (refused.length) write(finishing, `Not finished: ${refused.join(", ")} could not be used. Add others, or finish without.`);
  else document.getElementById("finish").requestSubmit();
});
