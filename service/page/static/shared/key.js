// The user's key, which stays in this tab, and what it may do.

const SCOPES = ["predict", "train", "admin"];
const STORED_AS = `${location.pathname} key`;

const dialog = document.getElementById("key-dialog");
const input = dialog.querySelector("input");
const problem = dialog.querySelector(".problem");
let granted = "predict";
let asking = null;

export const can = (scope) => SCOPES.indexOf(granted) >= SCOPES.indexOf(scope);
export const hasKey = () => sessionStorage.getItem(STORED_AS) !== null;

export function setScope(scope) {
  granted = scope;
}

export function authorization(key = sessionStorage.getItem(STORED_AS)) {
  return key ? { Authorization: `Bearer ${key}` } : {};
}

// Resolves to whether a valid key was entered. Requests that fail together share one dialog.
export function askForKey(complaint = "") {
  asking ??= new Promise((resolve) => {
    problem.textContent = complaint;
    dialog.returnValue = "";
    dialog.onclose = () => {
      input.value = "";
      asking = null;
      resolve(dialog.returnValue === "valid");
    };
    dialog.showModal();
  });
  return asking;
}

dialog.querySelector("[type=button]").onclick = () => dialog.close();
dialog.querySelector("form").onsubmit = async (event) => {
  event.preventDefault();
  const key = input.value.trim();
  const reply = await fetch("scope", { headers: authorization(key) }).catch(() => null);
  if (reply?.ok) {
    sessionStorage.setItem(STORED_AS, key);
    dialog.close("valid");
    return;
  }
  const isRefused = reply?.status === 401;
  problem.textContent = isRefused ? "That key is not valid." : "The server does not answer.";
  input.focus();
  input.select();
};
