// Showing the words in which two texts differ.

import { h } from "./dom.js";

const TOKEN = /<[^<>]*>|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]\p{M}*|[\p{L}\p{M}\p{N}]+|\s+|[^]/gu;
// Past this many pairs of tokens, all between the common beginning and the common end counts as changed.
const MAX_PAIRS = 4_000_000;

/** Return the positions in both lists of a longest common subsequence. Spaces count less than words. */
function commonTokens(old, now) {
  if (old.length * now.length > MAX_PAIRS) return [];
  const best = Array.from({ length: old.length + 1 }, () => new Uint32Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      best[i][j] = old[i] === now[j] ? best[i + 1][j + 1] + (old[i].trim() ? 10 : 1) : Math.max(best[i + 1][j], best[i][j + 1]);
    }
  }
  const common = [];
  for (let i = 0, j = 0; i < old.length && j < now.length; ) {
    if (old[i] === now[j]) common.push([i++, j++]);
    else if (best[i + 1][j] >= best[i][j + 1]) i++;
    else j++;
  }
  return common;
}

/** Return the text `after` as nodes, with `del` around what `before` had and `ins` around what is new. */
export function changes(before, after) {
  const [old, now] = [before, after].map((text) => text.match(TOKEN) ?? []);
  let [start, end] = [0, 0];
  const shortest = Math.min(old.length, now.length);
  while (start < shortest && old[start] === now[start]) start++;
  while (end < shortest - start && old.at(-1 - end) === now.at(-1 - end)) end++;
  const [removed, added] = [old, now].map((tokens) => tokens.slice(start, tokens.length - end));
  const nodes = [now.slice(0, start).join("")];
  let [i, j] = [0, 0];
  for (const [nextI, nextJ] of [...commonTokens(removed, added), [removed.length, added.length]]) {
    if (nextI > i) nodes.push(h("del", {}, removed.slice(i, nextI).join("")));
    if (nextJ > j) nodes.push(h("ins", {}, added.slice(j, nextJ).join("")));
    nodes.push(added[nextJ]);
    [i, j] = [nextI + 1, nextJ + 1];
  }
  return [...nodes, now.slice(now.length - end).join("")];
}
