// Puts the page together. The totals show at once, while the rows are still being unpacked.

const page = document.getElementById("page");
replace(page, masthead(), !data.single && summary.prompts && tiles());
const rows = await loadRows();

if (data.single) {
  page.append(h("section.card", { id: "inspector" }, h("article.prompt", {}, promptView(rows[0], new Map()))));
} else if (!summary.prompts) {
  fill(page, {}, [h("p.empty.card", {}, "This run holds no prompt."), problemsCard()]);
} else {
  const inspector = inspectorCard(rows);
  const records = summary.prompts + summary.failed;
  fill(page, {}, [
    timelineCard(rows, inspector.pick),
    rows.length < records && note(`The chart and the inspector show a random ${whole(rows.length)} of ` +
      `${whole(records)} records. Every other figure covers them all.`),
    h("div.thirds", {}, savingsCard(), omittedCard(), qualityCard()),
    findingsCard(),
    problemsCard(),
    inspector.node,
    sectionsCard(),
  ]);
  followAddress(rows);
  addEventListener("hashchange", () => followAddress(rows));
}
page.dataset.ready = "";
