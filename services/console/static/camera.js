// This device's camera, shown in a viewfinder and read as JPEG frames.

import { pause } from "./requests.js";

const FRAME_MS = 66; // Fifteen a second.
const LONGEST_PX = { face: 640, vein: 960 };
const GUIDE = { face: [0, 0], vein: [0.15, 0.08] }; // The margins cut off: paper A's rectangle.
const JPEG_QUALITY = 0.92;

export class Camera {
  #canvas = document.createElement("canvas");
  #opening = null;
  #facing = null;

  constructor(viewfinder) {
    this.viewfinder = viewfinder;
    this.video = viewfinder.querySelector("video");
  }

  /** `facing` is "user" or "environment". A device with one camera uses that one. */
  async open(facing) {
    const ended = this.video.srcObject && !this.video.srcObject.active;
    if (facing !== this.#facing || ended) this.close();
    this.#facing = facing;
    const opening = (this.#opening ??= navigator.mediaDevices?.getUserMedia({ video: { facingMode: facing, width: 640, height: 480 } }));
    try {
      const stream = await opening;
      if (opening !== this.#opening) return;
      if (this.video.srcObject !== stream) this.video.srcObject = stream;
      this.viewfinder.classList.toggle("mirrored", stream.getVideoTracks()[0].getSettings().facingMode !== "environment");
      await this.video.play();
    } catch {
      if (opening !== this.#opening) return;
      this.close();
      throw new Error("The camera is not available. Allow this page to use it.");
    }
  }

  close() {
    this.hide();
    this.#opening?.then((stream) => stream.getTracks().forEach((track) => track.stop()), () => {});
    this.#opening = this.video.srcObject = null;
  }

  show(modality) {
    this.viewfinder.classList.toggle("vein", modality === "vein");
    this.viewfinder.hidden = false;
    this.#torch(modality === "vein");
  }

  hide() {
    this.viewfinder.hidden = true;
    this.#canvas.width = 0; // Forgets the last frame.
    this.#torch(false);
  }

  /** Frames until `signal` aborts. Each is taken only when it is asked for, so none is stale. */
  async *frames(modality, signal) {
    while (!signal.aborted) {
      const next = pause(FRAME_MS);
      if (this.video.readyState >= HTMLMediaElement.HAVE_CURRENT_DATA) yield this.#frame(modality);
      await next;
    }
  }

  #frame(modality) {
    const [left, top] = [GUIDE[modality][0] * this.video.videoWidth, GUIDE[modality][1] * this.video.videoHeight];
    const [width, height] = [this.video.videoWidth - 2 * left, this.video.videoHeight - 2 * top];
    const scale = Math.min(1, LONGEST_PX[modality] / Math.max(width, height));
    const canvas = Object.assign(this.#canvas, { width: width * scale, height: height * scale });
    canvas.getContext("2d", { willReadFrequently: true }).drawImage(this.video, left, top, width, height, 0, 0, canvas.width, canvas.height);
    // Not toBlob, which waits until the browser is idle.
    const bytes = atob(canvas.toDataURL("image/jpeg", JPEG_QUALITY).split(",")[1]);
    return new Uint8Array(bytes.length).map((_, at) => bytes.charCodeAt(at));
  }

  #torch(on) {
    const track = this.video.srcObject?.getVideoTracks()[0];
    if (track?.getCapabilities?.().torch) track.applyConstraints({ advanced: [{ torch: on }] }).catch(() => {});
  }
}
