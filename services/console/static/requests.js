// How pages talk to the console.

const SILENCE_MS = 7000; // The console sends something at least every 3 s.
const RETRY_MS = 2000;

/** The answer's JSON. A refusal throws an Error whose message is for people. */
export async function post(url, body, signal) {
  const request = { method: "POST", body, signal, headers: { accept: "application/json" } };
  const response = await fetch(url, request).catch(() => {
    throw new Error("The console did not answer.");
  });
  if (response.status === 413) throw new Error("That is too large.");
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

/** Follows a stream of events for good. Silence counts as a loss, since a cut cable closes nothing. */
export function follow(url, onData, onLost) {
  const source = new EventSource(url);
  let watchdog = setTimeout(lose, SILENCE_MS);
  source.onerror = lose;
  source.onmessage = (event) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(lose, SILENCE_MS);
    onData(JSON.parse(event.data));
  };

  function lose() {
    clearTimeout(watchdog);
    source.close();
    onLost();
    setTimeout(() => follow(url, onData, onLost), RETRY_MS);
    // Signed out or unpaired: loading the page again leads to the way back in.
    fetch(location.href, { method: "HEAD" }).then((response) => response.status === 401 && location.reload(), () => {});
  }
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Leaves equal text alone, or a screen reader would say it again. */
export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
