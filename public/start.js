// Starts the page, or says why it cannot start.
import start from "./wardcast-app.js";

start().catch((error) => {
  const notice = document.getElementById("loading") ?? document.body;
  notice.textContent = `Wardcast could not start (${error.message}). Reload, or try a current Chrome, Edge, Firefox or Safari.`;
});
