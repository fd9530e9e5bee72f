// Keeps one build's files for use offline. `cargo xtask site` puts BUILD, its version and its list
// of files, above this line.
//
// No content security policy binds this worker, so it has no message handler and never sees a
// patient. A new build waits until every tab of the old one has closed, so the two never mix.
/* global BUILD */

const PREFIX = `wardcast ${registration.scope} `;
const CACHE = PREFIX + BUILD.version;

async function store() {
  const requests = BUILD.files.map((path) => new Request(path, { cache: "no-cache" }));
  await (await caches.open(CACHE)).addAll(requests);
}

async function takeOver() {
  const stale = (await caches.keys()).filter((name) => name.startsWith(PREFIX) && name !== CACHE);
  await Promise.all(stale.map((name) => caches.delete(name)));
  await clients.claim();
}

async function answer(request) {
  const address = new URL(request.url);
  if (address.pathname.endsWith("/")) address.pathname += "index.html";
  return (await caches.match(address, { cacheName: CACHE, ignoreSearch: true })) ?? fetch(request);
}

addEventListener("install", (event) => event.waitUntil(store()));
addEventListener("activate", (event) => event.waitUntil(takeOver()));
addEventListener("fetch", (event) => {
  if (event.request.url.startsWith(registration.scope)) event.respondWith(answer(event.request));
});
