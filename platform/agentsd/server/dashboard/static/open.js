// A browser goes to a page with the cookie alone, which opens nothing. This asks for the page again, with the proof.
// It blocks the parser and writes into it, so that scripts, focus, fragments and scrolling work as on any other page.
{
  const file = location.pathname.startsWith("/ui/export/") && location.href;
  const request = new XMLHttpRequest();
  request.open("GET", file ? "/" : location.href, false);
  request.setRequestHeader("x-session-proof", localStorage.proof ?? "none");
  request.send();
  history.replaceState(null, "", request.responseURL + location.hash);
  if (request.getResponseHeader("content-type")?.startsWith("text/html")) document.write(request.responseText);
  else document.documentElement.append(request.responseText);
  if (file) import("./api.js").then(({ complain, download }) => download(file).catch(complain));
}
