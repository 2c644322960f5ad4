import { send } from "./api.js";

const form = document.getElementById("sign-in");

async function signIn(secret) {
  try {
    localStorage.proof = (await send("POST", "/ui/sign-in", secret)).proof;
  } catch (error) {
    return Object.assign(form.querySelector("[role=alert]"), { textContent: error.message, hidden: false });
  }
  if (location.pathname !== "/ui/sign-in") return location.reload();
  const next = URL.parse(new URLSearchParams(location.search).get("next") ?? "/", location.origin);
  location.replace(next?.origin === location.origin ? next : "/");
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(form.elements.token.value);
});

const link = new URLSearchParams(location.hash.slice(1)).get("link");
if (link) {
  history.replaceState(null, "", location.pathname + location.search);
  signIn(link);
}
