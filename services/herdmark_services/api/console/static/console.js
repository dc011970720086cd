// Every page works without this. It adds drawing by touch, and progress without reloading.

function drawOutlines(canvas) {
  const rows = [...document.querySelectorAll(".outline")];
  const corners = (row) => row.querySelector("[data-corners]");
  const redraw = () =>
    canvas.replaceChildren(...rows.map((row) => {
      const polygon = document.createElementNS(canvas.namespaceURI, "polygon");
      const points = corners(row).value.match(/[\d.]+,[\d.]+/g) ?? [];
      polygon.setAttribute("points", [...points, ...points.slice(0, 1)].join(" "));
      return polygon;
    }));
  canvas.addEventListener("click", (event) => {
    const box = canvas.getBoundingClientRect();
    const field = corners(rows.find((row) => row.querySelector(":checked")));
    const share = (at, from, side) => Math.min(Math.max((100 * (at - from)) / side, 0), 100).toFixed(1);
    if (field.matches(":disabled")) return;
    field.value = `${field.value} ${share(event.clientX, box.left, box.width)},${share(event.clientY, box.top, box.height)}`.trim();
    redraw();
  });
  for (const row of rows) {
    row.addEventListener("input", redraw);
    row.querySelector("button").addEventListener("click", () => {
      corners(row).value = "";
      redraw();
    });
  }
  redraw();
}

async function followJobs() {
  while (document.querySelector("#jobs[data-changing]")) {
    await new Promise((resolve) => setTimeout(resolve, 2000));
    const text = await fetch(location.href).then((answer) => answer.text(), () => "");
    const jobs = new DOMParser().parseFromString(text, "text/html").querySelector("#jobs");
    if (jobs) document.querySelector("#jobs").replaceWith(jobs);
  }
}

document.querySelectorAll(".drawing svg").forEach(drawOutlines);
followJobs();
document.querySelector("[data-back]")?.addEventListener("click", (event) => {
  if (history.length > 1) {
    event.preventDefault();
    history.back();
  }
});
