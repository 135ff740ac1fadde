// Talks to the server, and turns every way in which that can fail into a message in plain words.

/** A failure to show to the user. It is `temporary` if the same request may succeed later. */
export class Failure extends Error {
  constructor(message, { temporary = false, needsKey = false } = {}) {
    super(message);
    Object.assign(this, { temporary, needsKey });
  }
}

function refusal(status, error) {
  if (status === 403 && /API key/.test(error)) {
    const isMissing = !error.startsWith("Invalid");
    const message = isMissing ? "This server needs an API key." : "The server did not accept this API key.";
    return new Failure(`${message} Enter one at the top of the page.`, { needsKey: true });
  }
  if (status === 429) return new Failure("The server is busy.", { temporary: true });
  if (typeof error === "string") return new Failure(error, { temporary: status === 408 });
  // The answer is not the server's own, so it comes from a proxy or a login page.
  if (status === 413) return new Failure("The request is too large for the proxy in front of the server.");
  return new Failure(`Something other than the translation server answered (status ${status}).`, { temporary: true });
}

/** Send a request, and return its JSON, or its bytes with `asBlob`. */
export async function call(path, { asBlob = false, ...options } = {}) {
  let response, body;
  try {
    response = await fetch(path, options);
    body = await response.blob();
  } catch {
    throw new Failure(options.signal?.aborted ? "The server is not answering." : "The server cannot be reached.", { temporary: true });
  }
  if (asBlob && response.ok && response.headers.has("Content-Disposition")) return body;
  const answer = await body.text().then(JSON.parse).catch(() => null);
  if (!response.ok || !answer || asBlob) throw refusal(response.status, answer?.error);
  return answer;
}

export async function getSettings(signal) {
  const [languages, settings] = await Promise.all([call("languages", { signal }), call("frontend/settings", { signal })]);
  return { ...settings, languages };
}

export function translateText(fields, signal) {
  const headers = { "Content-Type": "application/json" };
  return call("translate", { method: "POST", headers, body: JSON.stringify(fields), signal });
}

export async function translateFile(fields, file, maxBytes, signal) {
  if (file.size > maxBytes) throw new Failure(`It is larger than this server's limit of ${maxBytes / 1e6} MB.`);
  // Reading it first tells a file that cannot be read from a server that cannot be reached.
  const content = await file.arrayBuffer().catch(() => {
    throw new Failure("It cannot be read. It may be a folder, or have been moved.");
  });
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  body.append("file", new Blob([content]), file.name);
  const { translatedFileUrl, problems = [] } = await call("translate_file", { method: "POST", body, signal });
  // Behind a proxy, the server may not know its own address.
  const [token, name] = translatedFileUrl.split("/").slice(-2);
  const blob = await call(`download_file/${token}/${name}`, { asBlob: true, signal });
  return { blob, name: decodeURIComponent(name), problems };
}
