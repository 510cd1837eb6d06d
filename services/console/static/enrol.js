// Takes an enrolment's samples from a door's sensor, this device's camera or files, and says how each went.

import { Camera } from "./camera.js";
import { Guide, direction } from "./guide.js";
import { pause, post, write } from "./requests.js";

const MOST_REFUSALS = 5;
const BETWEEN_SAMPLES_MS = 1000;

const { draft, advised, tones } = document.getElementById("enrolment").dataset;
const sounds = document.querySelector("[name=tones]");
const guide = new Guide(() => ({ mode: sounds.checked ? "both" : "none", directions: true, volume: 4, ...JSON.parse(tones) }));

let running = new AbortController();

class Panel {
  constructor(section) {
    this.find = (selector) => section.querySelector(selector);
    Object.assign(this, section.dataset); // modality and prompt
    this.hints = section.querySelectorAll("details input");
    this.setCount(Number(this.find("[data-count]").dataset.count));
    const work = {
      sensor: (button) => this.run((signal) => this.fromSensor(button.value, signal)),
      camera: () => this.run((signal) => this.fromCamera(signal)),
      clear: () => this.run(() => this.send("clear")),
      stop: () => running.abort(),
    };
    section.onclick = ({ target }) => work[target.dataset.do]?.(target);
    this.find("[type=file]").onchange = ({ target }) => this.run((signal) => this.fromFiles(target, signal));
  }

  /** One source at a time: starting another stops the last. */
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
    this.tell(this.count ? `${this.count} good sample${this.count > 1 ? "s" : ""}.` : "");
  }

  async fromSensor(door, signal) {
    for (const goal = this.goal(); this.wants(goal, signal); ) {
      this.tell(`${this.prompt} at ${door}: sample ${this.count + 1} of ${goal}.`);
      await this.send("sensor", { door }, null, signal);
    }
  }

  async fromCamera(signal) {
    const camera = new Camera(this.find(".viewfinder"));
    try {
      await camera.open(this.modality === "vein" ? "environment" : "user");
      camera.show(this.modality);
      for (const goal = this.goal(); this.wants(goal, signal); ) {
        this.tell(`${this.prompt}: sample ${this.count + 1} of ${goal}.`);
        await (this.modality === "vein" ? this.shutter(signal) : pause(BETWEEN_SAMPLES_MS));
        for await (const frame of camera.frames(this.modality, signal)) {
          const { guidance, taken, refusal } = await this.send("frame", {}, frame);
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

  async fromFiles(input, signal) {
    const files = [...input.files];
    const hints = Object.fromEntries([...this.hints].filter((hint) => hint.value).map((hint) => [hint.name, hint.value]));
    input.value = "";
    for (const file of files) {
      this.tell(`Checking ${file.name}.`);
      await this.send("file", hints, file, signal);
    }
  }

  async send(action, query = {}, body = null, signal = undefined) {
    const progress = await post(`/enrol/${action}?${new URLSearchParams({ draft, modality: this.modality, ...query })}`, body, signal);
    this.setCount(progress.count);
    if (progress.refusal) this.refuse(`${body?.name ?? "Not usable"}: ${progress.refusal}.`);
    return progress;
  }

  goal() {
    return Math.max(Number(advised), this.count + 1);
  }

  wants(goal, signal) {
    return this.count < goal && this.refusals < MOST_REFUSALS && !signal.aborted;
  }

  setCount(count) {
    const badge = this.find("[data-count]");
    this.count = count;
    write(badge, count < advised ? `${count} of ${advised}` : `${count} taken`);
    badge.classList.toggle("good", count >= advised);
  }

  tell(text) {
    write(this.find(".feedback"), text);
    if (guide.speaks) guide.say(text);
  }

  refuse(text) {
    this.refusals += 1;
    this.find(".refusals").append(Object.assign(document.createElement("li"), { textContent: text }));
  }
}

for (const section of document.querySelectorAll("[data-modality]")) new Panel(section);
