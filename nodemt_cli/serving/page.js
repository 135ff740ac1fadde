// Text only ever reaches the page through textContent and value, so it is never read as markup.

import { Failure, getSettings, translateFile, translateText } from "./client.js";

// In milliseconds: after typing; before a request is called slow; before it is sent again; after a failure.
export const delays = { typing: 250, slow: 4000, timeout: 30000, retry: 2000 };
const ALTERNATIVES = 3;
const SHORT_TEXT = 300; // characters; longer text gets no alternatives

const element = (id) => document.getElementById(id);
const [source, target, text, translation, key] = ["source", "target", "text", "translation", "key"].map(element);
const create = (tag, properties, ...children) => {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
};
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// `earlier` holds the user's texts that a swap replaced, and `swappedIn` the translation that replaced the last.
const state = { source: "", target: "", earlier: [], swappedIn: null };
let settings, settingsAreOld = true, timer, pending;
let shown = ""; // the translation of the present text; empty while there is none

// The tab keeps the state across a reload or Back. Storage may be full, or turned off.

function save() {
  try {
    sessionStorage.setItem("nodemt", JSON.stringify({ state, text: text.value, key: key.value }));
    window.onbeforeunload = null;
  } catch {
    window.onbeforeunload = text.value || state.earlier.length ? (event) => event.preventDefault() : null;
  }
}

function load() {
  try {
    const saved = JSON.parse(sessionStorage.getItem("nodemt"));
    Object.assign(state, saved.state);
    text.value ||= saved.text;
    key.value ||= saved.key;
  } catch {
    // Nothing was saved.
  }
}

// Drawing

function say(message, isError = false) {
  const bar = element("message");
  if (bar.textContent !== message) bar.textContent = message; // so that a screen reader says it once
  bar.classList.toggle("error", isError);
}

const language = (code) => settings.languages.find((entry) => entry.code === code);
const fields = () => ({ source: state.source, target: state.target, api_key: key.value });
const listItems = (problems) => problems.map((problem) => create("li", { textContent: problem }));

function fill(select, choices, ...preferred) {
  select.replaceChildren(...choices.map((entry) => new Option(entry.name, entry.code)));
  select.value = preferred.find((code) => choices.some((entry) => entry.code === code)) ?? choices[0].code;
  return select.value;
}

function drawDirection() {
  if (!settings) return;
  const sources = settings.languages.filter((entry) => entry.targets.length);
  const detect = sources.length > 1 ? [{ code: "auto", name: "Detect the language" }] : [];
  state.source = fill(source, [...sources, ...detect], state.source, settings.language.source.code);
  const from = language(state.source);
  const targets = new Set((from ? [from] : sources).flatMap((entry) => entry.targets));
  state.target = fill(target, [...targets].map(language), state.target, settings.language.target.code);
  const into = language(state.target);
  element("swap").disabled = !into.targets.includes(state.source);
  for (const [id, entry] of Object.entries({ text: from, translation: into, alternatives: into })) {
    Object.assign(element(id), { lang: entry?.code ?? "", dir: entry?.rtl ? "rtl" : "auto" });
  }
}

function drawSource() {
  const length = [...text.value].length.toLocaleString("en");
  element("count").textContent = settings ? `${length} / ${settings.charLimit.toLocaleString("en")}` : "";
  element("history").hidden = !state.earlier.length;
  element("earlier").replaceChildren(...state.earlier.toReversed().map((entry) =>
    create("li", {}, create("button", { textContent: entry.text, dir: "auto", onclick: () => restore(entry) }))));
}

function drawTranslation(best, alternatives = [], problems = []) {
  translation.textContent = shown = best;
  translation.ariaBusy = "false";
  element("copy").disabled = !best;
  element("problems").replaceChildren(...listItems(problems));
  element("others").hidden = !alternatives.length;
  element("others").inert = false;
  element("alternatives").replaceChildren(...alternatives.map((alternative, place) => {
    const choose = () => {
      drawTranslation(alternative, alternatives.with(place, best), problems);
      translation.focus();
    };
    return create("li", {}, create("button", { textContent: alternative, onclick: choose }));
  }));
}

// Translating text

/** Call after any change. The old translation stays in sight, dimmed, but can no longer be used. */
function changed(delay = 0) {
  pending?.abort("replaced");
  clearTimeout(timer);
  timer = setTimeout(translate, delay);
  shown = "";
  translation.ariaBusy = "true";
  element("copy").disabled = element("others").inert = true;
  drawSource();
  save();
}

async function refreshSettings(signal) {
  if (!settingsAreOld) return;
  const latest = await getSettings(signal);
  settingsAreOld = false;
  if (JSON.stringify(latest) === JSON.stringify(settings)) return;
  settings = latest;
  element("key-field").hidden = !settings.keyRequired;
  element("file").accept = settings.supportedFilesFormat.join();
  drawDirection();
  drawSource();
}

async function requestTranslation(signal) {
  await refreshSettings(signal);
  const q = text.value, length = [...q].length;
  if (settings.keyRequired && !key.value) throw new Failure("This server needs an API key. Enter it at the top of the page.");
  if (length > settings.charLimit) {
    throw new Failure(`The text has ${plural(length, "character")}, and this server takes ${settings.charLimit.toLocaleString("en")} at a time. Translate it in parts.`);
  }
  if (!q.trim()) return { translatedText: "" };
  return translateText({ ...fields(), q, alternatives: length <= SHORT_TEXT ? ALTERNATIVES : 0 }, signal);
}

/** Translate the present text. After a temporary failure it tries again, until the text changes. */
async function translate(timeout = delays.timeout) {
  const request = pending = new AbortController();
  const timers = [
    setTimeout(() => say("The server is slow to answer. Still waiting…"), delays.slow),
    setTimeout(() => request.abort("timeout"), timeout),
  ];
  const { answer, failure } = await requestTranslation(request.signal).then((answer) => ({ answer }), (failure) => ({ failure }));
  timers.forEach(clearTimeout);
  if (request.signal.reason === "replaced") return;
  if (answer) {
    const { translatedText, alternatives, problems = [], detectedLanguage } = answer;
    drawTranslation(translatedText, alternatives, problems);
    const detected = detectedLanguage ? `Detected ${language(detectedLanguage.language)?.name ?? detectedLanguage.language}. ` : "";
    return say(detected + (problems.length ? `${plural(problems.length, "possible problem")}: see below the translation.` : ""));
  }
  drawTranslation("");
  settingsAreOld = true; // the server may come back with other languages, limits or keys
  if (failure.needsKey) element("key-field").hidden = false;
  say(failure.temporary ? `${failure.message} Your text is kept, and the page keeps trying.` : failure.message, true);
  // A long text on a slow model may really need this long, so each attempt is given more time.
  if (failure.temporary) timer = setTimeout(translate, delays.retry, request.signal.aborted ? 2 * timeout : timeout);
}

// Swapping

function replaceText(next) {
  const isUsers = text.value.trim() && text.value !== state.swappedIn;
  state.earlier = state.earlier.filter((entry) => entry.text !== next.text && !(isUsers && entry.text === text.value));
  if (isUsers && text.value !== next.text) state.earlier.push({ text: text.value, source: state.source, target: state.target });
  text.value = next.text;
  Object.assign(state, { source: next.source, target: next.target, swappedIn: next.swappedIn ?? null });
  drawDirection();
  drawTranslation("");
  changed();
}

const restore = (entry) => {
  replaceText(entry);
  text.focus();
};

function swap() {
  const reversed = { source: state.target, target: state.source }, last = state.earlier.at(-1);
  if (text.value === state.swappedIn && last) replaceText(last); // a second swap undoes the first
  else if (shown && shown !== text.value) replaceText({ ...reversed, text: shown, swappedIn: shown });
  else replaceText({ ...reversed, text: text.value });
}

async function copy() {
  try {
    await navigator.clipboard.writeText(shown);
  } catch {
    // A page without HTTPS has no clipboard API.
    getSelection().selectAllChildren(translation);
    if (!document.execCommand("copy")) return say("The browser would not copy. The translation is selected: copy it with Ctrl+C or the menu.", true);
  }
  say("Copied.");
}

// Translating files

async function translateFileInto(item, upload) {
  const { file, isFolder } = upload;
  const draw = (className, ...children) => {
    item.className = className;
    item.replaceChildren(create("bdi", { textContent: file.name }), ": ", ...children);
  };
  draw("working", "translating…");
  const request = new AbortController();
  const stop = create("button", { textContent: "Stop", onclick: () => request.abort() });
  const slow = setTimeout(() => draw("working", "still waiting for the server… ", stop), delays.slow);
  try {
    if (isFolder) throw new Failure("It is a folder. Drop the files that are in it.");
    await refreshSettings(request.signal);
    const { blob, name, problems } = await translateFile(fields(), file, settings.maxUploadBytes, request.signal);
    const link = create("a", { href: URL.createObjectURL(blob), download: name, textContent: name });
    draw(problems.length ? "uncertain" : "done", "translated as ", link);
    if (problems.length) {
      const summary = create("summary", { textContent: `Check ${plural(problems.length, "place")}` });
      item.append(create("details", { open: problems.length <= 3 }, summary, create("ul", {}, ...listItems(problems))));
    }
    link.click();
  } catch (failure) {
    settingsAreOld = true;
    if (failure.needsKey) element("key-field").hidden = false;
    const again = create("button", { textContent: "Try again", onclick: () => translateFileInto(item, upload) });
    const reason = failure.message.startsWith(`${file.name} `) ? `It${failure.message.slice(file.name.length)}` : failure.message;
    draw("error", `not translated. ${reason} `, ...(failure.temporary || failure.needsKey ? [again] : []));
    item.scrollIntoView({ block: "nearest" });
  }
  clearTimeout(slow);
}

async function translateFiles(uploads) {
  const items = uploads.map(({ file }) => create("li", { className: "working", textContent: `${file.name}: waiting…` }));
  element("files").prepend(...items);
  items[0]?.scrollIntoView({ block: "nearest" });
  for (const [place, upload] of uploads.entries()) await translateFileInto(items[place], upload);
}

text.oninput = key.oninput = () => changed(delays.typing);
source.onchange = target.onchange = () => {
  Object.assign(state, { source: source.value, target: target.value, swappedIn: null });
  drawDirection();
  changed();
};
element("swap").onclick = swap;
element("copy").onclick = copy;
element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target: input }) => {
  translateFiles([...input.files].map((file) => ({ file })));
  input.value = "";
};
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type !== "drop") return;
  const dropped = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  translateFiles(dropped.map((item) => ({ file: item.getAsFile(), isFolder: item.webkitGetAsEntry()?.isDirectory })));
};

load();
changed();
