// Sends forms without leaving the page, so that a refused one keeps what was typed.

import { post } from "./requests.js";

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const data = new FormData(form, event.submitter);
  const action = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  tell(form, form.dataset.wait, "info");
  form.ariaBusy = "true";
  try {
    const answer = await post(action, form.enctype === "multipart/form-data" ? data : new URLSearchParams(data));
    location.assign(answer.go);
  } catch (error) {
    form.ariaBusy = null;
    tell(form, error.message, "bad");
  }
});

// A page that Back restores may show a person since erased, or a form still busy.
addEventListener("pageshow", (event) => event.persisted && location.reload());

function tell(form, text, tone) {
  form.querySelector(".said")?.remove();
  if (!text) return;
  const line = Object.assign(document.createElement("p"), { className: `said notice ${tone}`, role: "alert", textContent: text });
  form.append(line);
  line.scrollIntoView({ block: "nearest" });
}
