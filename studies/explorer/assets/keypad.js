// Runs again whenever the page sends new data. Text from the study is only ever set as textContent.
const PATIENCE_MS = 15000;

export default function ({ data, parentElement, setTriggerValue }) {
  const find = (selector) => parentElement.querySelector(selector);
  const [pad, note, score, message] = ["#keypad", "#note", "#score", "#message"].map(find);
  const draft = `note:${data.needsReason}:${data.person}:${data.traceId}`;

  function press(action, verdict, button) {
    if (pad.ariaBusy === "true") return;
    if (action === "answer" && data.needsReason && !note.value.trim()) {
      message.textContent = "Type the reason first, press Enter, and then give the label.";
      note.focus();
      return;
    }
    pad.ariaBusy = "true";
    pad.sentDraft = action === "answer" ? draft : null;
    button?.classList.add("pressed");
    pad.timer = setTimeout(() => {
      message.textContent = "No answer from the server yet. Wait, or reload: your note is kept.";
    }, PATIENCE_MS);
    setTriggerValue("press", { trace_id: data.traceId, action, verdict, note: note.value });
  }

  function wire(button, action, verdict = null) {
    button.onclick = (event) => {
      // The second half of a double click, or a later Enter, must not answer for the next trace.
      button.blur();
      if (event.detail < 2) press(action, verdict, button);
    };
    button.classList.remove("pressed");
    return button;
  }

  function choiceButton({ key, verdict, text, definition, colour }) {
    const button = find("#choice").content.firstElementChild.cloneNode(true);
    button.dataset.key = key;
    button.style.borderLeftColor = colour ?? "";
    button.querySelector("kbd").textContent = key.toUpperCase();
    button.querySelector("b").textContent = text;
    button.querySelector("small").textContent = definition;
    return wire(button, "answer", verdict);
  }

  // With the focus on the page, its arrow keys scroll a long response.
  function rest() {
    parentElement.activeElement?.blur();
    document.querySelector("[data-testid=stMain]")?.focus({ preventScroll: true });
  }

  function begin() {
    clearTimeout(pad.timer);
    // While its trace is still on the screen, the answer was not stored, and the note is needed again.
    if (pad.sentDraft && pad.sentDraft !== draft) sessionStorage.removeItem(pad.sentDraft);
    pad.sentDraft = null;
    find("#choices").replaceChildren(...data.choices.map(choiceButton));
    wire(find("#unsure"), "answer");
    wire(find("#skip"), "skip").lastElementChild.textContent = data.skip;
    wire(find("#back"), "back").disabled = !data.canGoBack;
    find("#note-label").textContent = data.needsReason ? "Reason, before the label" : "Note, before the label";
    note.placeholder = `${data.needsReason ? "Required" : "Optional"}. Enter leaves this box.`;
    note.value = sessionStorage.getItem(draft) ?? data.note;
    note.oninput = () => sessionStorage.setItem(draft, note.value);
    message.textContent = data.problem;
    find("#range").hidden = !data.range;
    document.querySelector("[data-testid=stMain]")?.scrollTo(0, 0);
    rest();
    if (data.range) {
      const { low, high, anchors } = data.range;
      find("#range-label").textContent = `Score from ${low} to ${high}, then Enter`;
      find("#anchors").textContent = anchors;
      Object.assign(score, { min: low, max: high, value: "", required: true }).focus();
    }
    // Otherwise the letters of a reason would be taken as commands.
    if (data.needsReason) note.focus({ preventScroll: true });
    pad.ariaBusy = "false";
    pad.dataset.trace = data.traceId;
  }

  function onKey(event) {
    const target = event.composedPath()[0];
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (target === note) {
      if (event.key === "Escape" || (event.key === "Enter" && !event.shiftKey)) {
        event.preventDefault();
        data.range ? score.focus() : rest();
      }
      event.stopPropagation();
    } else if (target === score && event.key === "Enter") {
      if (!event.repeat && score.reportValidity()) press("answer", score.valueAsNumber);
    } else if (target === score || !target.matches("textarea, input:not([type=radio], [type=checkbox])")) {
      const key = event.key.toLowerCase();
      const button = [...pad.querySelectorAll("button")].find((each) => each.dataset.key === key);
      if (button || key === "n") event.preventDefault();
      if (key === "n") note.focus();
      else if (!event.repeat) button?.click();
    }
  }

  const turn = `${data.turn}:${draft}`;
  if (pad.turn !== turn) {
    pad.turn = turn;
    begin();
  }
  pad.listening?.abort();
  const listening = (pad.listening = new AbortController());
  document.addEventListener("keydown", onKey, { capture: true, signal: listening.signal });
  return () => listening.abort();
}
