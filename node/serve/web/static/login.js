// The form that takes a token.

import { byId, show } from "./dom.js";
import { hasToken, setToken } from "./node.js";

const token = /** @type {HTMLInputElement} */ (byId("token"));

/** @param {Error} denial @param {boolean} toAsk whether the token must have the right to ask about flows */
export function askForToken(denial, toAsk) {
  const wasHidden = byId("login").hidden;
  byId("view").hidden = true;
  byId("explorer").hidden = true;
  byId("login").hidden = false;
  document.title = "Treeline";
  show("link");
  show("login-title", toAsk ? "Exploring needs a token that may ask" : "This cluster has a secret");
  show("login-advice", toAsk
    ? "Kept flows are a log of subscribers. Make a token with that right, and paste it here."
    : "Make a token that can only read, and paste it here.", " It is kept until this tab closes.");
  show("login-command", `treeline token create${toAsk ? " --role ask" : ""} --secret-file cluster.secret`);
  show("refusal", hasToken() && `Refused: ${denial.message}`);
  if (wasHidden) token.focus();
}

/** @param {() => void} entered */
export function followLogin(entered) {
  byId("login").addEventListener("submit", event => {
    event.preventDefault();
    const isToken = setToken(token.value);
    token.value = "";
    show("refusal", !isToken && "That is no token. A token begins with treeline-token-, and the command above prints one.");
    if (isToken) entered();
  });
}
