// Sending requests to the server.

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
    /** Whether the same request may work later. */
    this.passing = !status || status === 408 || status === 429 || status >= 500;
  }
}

/** Return the path with the query that names this page's project, if the server has several. */
export function inProject(path) {
  const { project } = document.body.dataset;
  return project ? `${path}${path.includes("?") ? "&" : "?"}${project}` : path;
}

export async function call(method, path, body, secret) {
  const isFile = body instanceof Blob || body instanceof FormData;
  // The browser writes the content type of a form, which names the boundary between its parts.
  const type = body instanceof FormData ? {} : { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  const headers = { ...type, ...(secret && { Authorization: `Bearer ${secret}` }) };
  // Half of a surrogate pair is invalid text, and the server would refuse the whole answer for it.
  const json = JSON.stringify(body, (_, value) => value?.toWellFormed?.() ?? value);
  let response, result;
  try {
    response = await fetch(inProject(path), { method, headers, body: isFile ? body : json, signal: AbortSignal.timeout(secret ? 20_000 : 300_000) });
    result = response.status === 204 ? null : await response.json();
  } catch {
    throw new Failure("The server cannot be reached.");
  }
  if (!response.ok) throw new Failure(result.error, response.status);
  return result;
}

export const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("");
