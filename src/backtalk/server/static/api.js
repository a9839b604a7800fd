// Sending requests to the server.

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
    /** Whether the same request may work later. */
    this.passing = !status || status === 408 || status === 429 || status >= 500;
  }
}

export async function call(method, path, body, secret) {
  const isFile = body instanceof Blob;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json", ...(secret && { Authorization: `Bearer ${secret}` }) };
  // Half of a surrogate pair is invalid text, and the server would refuse the whole answer for it.
  const json = JSON.stringify(body, (_, value) => value?.toWellFormed?.() ?? value);
  let response, result;
  try {
    response = await fetch(path, { method, headers, body: isFile ? body : json, signal: AbortSignal.timeout(secret ? 20_000 : 300_000) });
    result = response.status === 204 ? null : await response.json();
  } catch {
    throw new Failure("The server cannot be reached.");
  }
  if (!response.ok) throw new Failure(result.error, response.status);
  return result;
}

export const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("");
