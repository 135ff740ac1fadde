// Text only ever reaches the page through textContent and value, so it is never read as markup.

const PAUSE_MS = 250;
const ALTERNATIVES = 3;
const SHORT_TEXT = 300; // characters; longer text gets no alternatives

const element = (id) => document.getElementById(id);
const [source, target, text, translation] = ["source", "target", "text", "translation"].map(element);
let languages, settings, timer, request;

async function call(path, options) {
  const response = await fetch(path, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached.");
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

function say(message, isError = false) {
  element("message").textContent = message;
  element("message").classList.toggle("error", isError);
}

const language = (code) => languages.find((entry) => entry.code === code);
const fields = () => ({ source: source.value, target: target.value, api_key: element("key").value });

function fill(select, choices, wanted) {
  select.replaceChildren(...choices.map((entry) => new Option(entry.name, entry.code)));
  if (choices.some((entry) => entry.code === wanted)) select.value = wanted;
}

function setDirection(from, into) {
  const sources = languages.filter((entry) => entry.targets.length);
  fill(source, sources.length > 1 ? [...sources, { code: "auto", name: "Detect the language" }] : sources, from);
  const chosen = language(source.value);
  fill(target, [...new Set((chosen ? [chosen] : sources).flatMap((entry) => entry.targets))].map(language), into);
  element("swap").disabled = !language(target.value).targets.includes(source.value);
  for (const [id, entry] of [["text", chosen], ["translation", language(target.value)], ["alternatives", language(target.value)]]) {
    element(id).lang = entry?.code ?? "";
    element(id).dir = entry?.rtl ? "rtl" : "auto";
  }
  translate();
}

function show(best, alternatives = []) {
  translation.textContent = best;
  translation.ariaBusy = "false";
  element("copy").disabled = !best;
  element("others").hidden = !alternatives.length;
  element("alternatives").replaceChildren(...alternatives.map((alternative, place) => {
    const item = document.createElement("li");
    const button = item.appendChild(document.createElement("button"));
    button.textContent = alternative;
    button.onclick = () => {
      show(alternative, alternatives.with(place, best));
      translation.focus();
    };
    return item;
  }));
}

async function translate() {
  clearTimeout(timer);
  request?.abort(); // so that an older answer cannot replace a newer one
  const q = text.value;
  element("count").textContent = `${[...q].length.toLocaleString("en")} / ${settings.charLimit.toLocaleString("en")}`;
  say("");
  if (!q.trim()) return show("");
  request = new AbortController();
  translation.ariaBusy = "true";
  const body = JSON.stringify({ ...fields(), q, alternatives: q.length <= SHORT_TEXT ? ALTERNATIVES : 0 });
  try {
    const headers = { "Content-Type": "application/json" };
    const answer = await (await call("translate", { method: "POST", headers, body, signal: request.signal })).json();
    show(answer.translatedText, answer.alternatives);
    if (answer.detectedLanguage) say(`Translated from ${language(answer.detectedLanguage.language).name}.`);
  } catch (error) {
    if (error.name === "AbortError") return;
    show("");
    say(error.message, true);
  }
}

async function translateFile(file) {
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...fields(), file })) body.append(name, value);
  say(`Translating ${file.name}…`);
  try {
    const answer = await (await call("translate_file", { method: "POST", body })).json();
    // Behind a proxy, the server may not know its own address.
    const [token, name] = answer.translatedFileUrl.split("/").slice(-2);
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await (await call(`download_file/${token}/${name}`)).blob());
    link.download = link.textContent = decodeURIComponent(name);
    say("Translated: ");
    element("message").append(link);
    link.click();
  } catch (error) {
    say(error.message, true);
  }
}

function listen() {
  text.oninput = element("key").oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(translate, PAUSE_MS);
  };
  source.onchange = target.onchange = () => setDirection(source.value, target.value);
  element("swap").onclick = () => {
    text.value = translation.textContent || text.value;
    setDirection(target.value, source.value);
  };
  element("copy").onclick = async () => {
    getSelection().selectAllChildren(translation); // without HTTPS there is no clipboard API
    await navigator.clipboard?.writeText(translation.textContent).then(() => say("Copied."), () => {});
  };
  element("choose").onclick = () => element("file").click();
  element("file").onchange = ({ target: input }) => {
    if (input.files.length) translateFile(input.files[0]);
    input.value = "";
  };
  document.ondragover = document.ondragleave = document.ondrop = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") translateFile(event.dataTransfer.files[0]);
  };
}

try {
  [languages, settings] = await Promise.all(["languages", "frontend/settings"].map(async (path) => (await call(path)).json()));
  element("key-field").hidden = !settings.keyRequired;
  element("file").accept = settings.supportedFilesFormat.join();
  listen();
  setDirection(settings.language.source.code, settings.language.target.code);
} catch (error) {
  say(error.message, true);
}
