// Draws each figure that the server has put into the page as JSON.

function drawCharts() {
  for (const source of document.querySelectorAll(".chart > script")) {
    const chart = source.parentElement;
    const { data, layout } = JSON.parse(source.textContent);
    source.remove();
    Plotly.newPlot(chart, data, layout, { displayModeBar: false, responsive: true });
    if (layout.meta) chart.on("plotly_click", ({ points }) => choose(chart, layout.meta, points));
  }
}

function choose(chart, { windows, columns }, points) {
  const point = points.find((each) => each.curveNumber === 0);
  if (!point) return;
  const [row, place] = columns ? point.pointNumber : [null, point.pointNumber];
  const detail = { window: new Date(columns ? windows[row][place] : windows[place]).toISOString() };
  if (columns) detail.column = columns[row];
  chart.dispatchEvent(new CustomEvent("chart:choose", { detail, bubbles: true }));
}

document.addEventListener("page:leave", () => {
  document.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
});
document.addEventListener("page:enter", drawCharts);
drawCharts();
