const KEY = "streamrec-key";

export const setKey = (key) => sessionStorage.setItem(KEY, key);

export const get = (path, query = {}) => request(`${path}?${new URLSearchParams(query)}`);

export const post = (path, body) => request(path, { method: "POST", body: JSON.stringify(body) });

/** Throws an error that has the server's message and the `status`. */
async function request(url, options = {}) {
  const key = sessionStorage.getItem(KEY);
  const headers = key ? { authorization: `Bearer ${key}` } : {};
  const response = await fetch(url, { ...options, headers, signal: AbortSignal.timeout(15000) });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

/** A lookup of the titles of these items. An item without one is shown by its id. */
export async function titlesOf(items) {
  if (!items.length) return titles({});
  return titles((await get("catalogue", items.map((item) => ["items", item]))).items);
}

export function titles(catalogue) {
  const entries = new Map(Object.entries(catalogue));
  return (item) => entries.get(item)?.title || item;
}

/** Makes `load` draw only its newest call's answer, whatever order the answers come in. */
export function newestOnly(load, show) {
  let calls = 0;
  return async () => {
    const call = ++calls;
    const answer = await load();
    if (call === calls) show(answer);
  };
}
