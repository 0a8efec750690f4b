// Draws each canvas that has a data-chart, in the colours of the style sheet.
function drawCharts() {
  const style = getComputedStyle(document.documentElement);
  const colour = (name) => style.getPropertyValue("--" + name);
  Chart.defaults.color = colour("quiet");
  Chart.defaults.borderColor = colour("line");
  for (const chart of Object.values(Chart.instances)) chart.destroy();
  for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
    const data = JSON.parse(canvas.dataset.chart);
    data.datasets ??= [];
    for (const [i, series] of data.datasets.entries()) {
      series.backgroundColor = colour("series" + i);
      if (data.isLine) Object.assign(series, { borderColor: series.backgroundColor, stepped: "before" });
    }
    new Chart(canvas, {
      type: data.isLine ? "line" : "bar",
      data,
      options: {
        animation: false,
        maintainAspectRatio: false,
        maxBarThickness: 48,
        interaction: { mode: "index", intersect: false },
        plugins: { legend: { display: !data.isLine, position: "bottom", labels: { boxWidth: 12 } } },
        scales: {
          x: { stacked: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 24 } },
          y: data.isLine ? { grace: "10%" } : { stacked: true, beginAtZero: true, ticks: { precision: 0 } },
        },
      },
    });
  }
}

drawCharts();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
