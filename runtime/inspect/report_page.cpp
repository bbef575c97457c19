#include "runtime/inspect/report.h"

namespace weft {

// The user's text reaches the page only as textContent, or within Graphviz's own SVG.
std::string_view report_page() {
  return R"page(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>weft report</title>
<style>
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { margin: 0; height: 100vh; font: 14px system-ui, sans-serif; color: #222; background: #fff;
       display: grid; grid: auto minmax(0, 1fr) / 230px minmax(0, 1fr) minmax(0, 40%); }
header { grid-column: 1 / -1; display: flex; flex-wrap: wrap; gap: 8px; align-items: center;
         padding: 8px 12px; border-bottom: 1px solid #ccc; }
#summary { flex: 1; }
button, select, input { font: inherit; padding: 3px 8px; }
nav, aside { display: flex; flex-direction: column; gap: 8px; padding: 8px; min-height: 0; }
nav { border-right: 1px solid #ccc; }
aside { border-left: 1px solid #ccc; }
#list { overflow: auto; }
#list button { display: block; width: 100%; margin-bottom: 2px; border: 2px solid transparent; text-align: left;
               border-radius: 4px; white-space: nowrap; overflow: hidden; text-overflow: ellipsis; cursor: pointer; }
#list button[aria-pressed=true] { border-color: #222; }
main { overflow: hidden; cursor: grab; user-select: none; touch-action: none; }
main svg { width: 100%; height: 100%; }
main p { padding: 16px; }
.k { cursor: pointer; }
.node:not(.k), .edge { pointer-events: none; }
.chosen > path, .chosen > polygon { stroke: #222; stroke-width: 3; }
h2 { margin: 0; font-size: 16px; overflow-wrap: anywhere; }
ul { margin: 0; padding-left: 20px; max-height: 35%; overflow: auto; flex: none; overflow-wrap: anywhere; }
#tabs button { border: 0; border-bottom: 2px solid #ddd; background: none; cursor: pointer; }
#tabs button[aria-pressed=true] { border-color: #222; font-weight: 600; }
pre { flex: 1; margin: 0; padding: 8px; overflow: auto; background: #f6f6f6; font-size: 12px; }
</style>
<header>
  <b>weft</b><span id="summary"></span>
  <button id="back" aria-label="Previous pass">&larr;</button>
  <select id="stage" aria-label="Pass"></select>
  <button id="on" aria-label="Next pass">&rarr;</button>
  <button id="fit">Fit</button>
</header>
<nav><input id="filter" type="search" placeholder="Find an op, line or name"><div id="list"></div></nav>
<main id="picture" title="Drag or scroll to move. Hold Ctrl and scroll to zoom."></main>
<aside><h2 id="title"></h2><ul id="details"></ul><div id="tabs"></div><pre id="code"></pre></aside>
<script type="application/json" id="data">REPORT_DATA</script>
<script>
const $ = id => document.getElementById(id);
const data = JSON.parse($('data').textContent);
const fused = data.stages.length;
let stage = -1, kernel = 0, tab = 'Source', whole = null, view = null, dragged = 0;

function element(tag, text, onclick) {
  return Object.assign(document.createElement(tag), {textContent: text, onclick});
}

function look(x, y, scale) {
  view = {x, y, scale};
  const width = $('picture').clientWidth / scale, height = $('picture').clientHeight / scale;
  $('picture').querySelector('svg')?.setAttribute('viewBox', [x - width / 2, y - height / 2, width, height].join(' '));
}

// A large picture starts at its top, at a size that can be read.
function fit(least) {
  if (!whole) return;
  const {clientWidth, clientHeight} = $('picture');
  const scale = Math.max(least, Math.min(1.4, 0.96 * clientWidth / whole.width, 0.96 * clientHeight / whole.height));
  look(whole.width / 2, Math.min(whole.height / 2, 0.48 * clientHeight / scale), scale);
}

function showPanel(title, details, texts) {
  if (!(tab in texts)) tab = Object.keys(texts)[0];
  $('title').textContent = title;
  $('details').replaceChildren(...details.map(line => element('li', line)));
  $('tabs').replaceChildren(...Object.keys(texts).map(name => {
    const button = element('button', name, () => { tab = name; showPanel(title, details, texts); });
    button.setAttribute('aria-pressed', name === tab);
    return button;
  }));
  const text = texts[tab];
  $('code').textContent = Array.isArray(text) ? text.map(k => data.listings[k]).join('\n') : text;
}

function showKernel(number, reveal) {
  kernel = number;
  if (stage !== fused) showStage(fused);
  if (!data.kernels[number]) return showPanel('', [], {Ops: ''});
  const {title, details, colour, ...texts} = data.kernels[number];
  showPanel(`kernel ${number}: ${title}`, details, texts);
  [...$('list').children].forEach((button, k) => button.setAttribute('aria-pressed', k === number));
  $('list').children[number].scrollIntoView({block: 'nearest'});
  document.querySelector('.chosen')?.classList.remove('chosen');
  const shape = $(`kernel-${number}`);
  shape?.classList.add('chosen');
  if (!reveal || !shape) return;
  const box = shape.getBoundingClientRect(), frame = $('picture').getBoundingClientRect();
  if (box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom && view.scale >= 0.7) return;
  look(view.x + (box.left + box.right - frame.left - frame.right) / 2 / view.scale,
       view.y + (box.top + box.bottom - frame.top - frame.bottom) / 2 / view.scale, Math.max(view.scale, 0.9));
}

function showStage(number) {
  $('stage').value = stage = Math.max(0, Math.min(fused, number));
  const own = data.stages[stage], picture = data.pictures[own ? own.picture : 0];
  $('picture').innerHTML = picture ?? '<p>This graph is too large to draw op by op. Its changes and its text are beside.</p>';
  $('picture').querySelectorAll('title').forEach(title => title.remove());
  const box = $('picture').querySelector('svg')?.viewBox.baseVal;
  whole = box && {width: box.width, height: box.height};
  fit(0.7);
  if (!own) return showKernel(kernel, true);
  const marked = (mark, lines) => lines.replace(/^(?=.)/gm, mark);
  const changes = marked('- ', own.removed) + marked('+ ', own.added) || 'This pass added and removed nothing.';
  const Graph = data.graphs[own.text];
  showPanel(stage ? `After ${own.name}` : 'As recorded', [`${own.nodes} nodes`], stage ? {Changes: changes, Graph} : {Graph});
}

$('summary').textContent = data.summary;
data.stages.forEach((each, k) => $('stage').add(new Option(`${each.name} (${each.nodes} nodes)`, k)));
$('stage').add(new Option('fused into kernels', fused));
data.kernels.forEach((each, k) => {
  $('list').appendChild(element('button', `${k}: ${each.title}`, () => showKernel(k, true))).style.background = each.colour;
});
$('stage').onchange = () => showStage(+$('stage').value);
$('back').onclick = () => showStage(stage - 1);
$('on').onclick = () => showStage(stage + 1);
$('fit').onclick = () => fit(0);
$('filter').oninput = () => data.kernels.forEach((each, k) => {
  $('list').children[k].hidden = ![each.title, ...each.details].join('\n').toLowerCase().includes($('filter').value.toLowerCase());
});
$('picture').onpointerdown = () => { dragged = 0; };
$('picture').onpointermove = event => {
  if (!event.buttons || !whole) return;
  dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
  look(view.x - event.movementX / view.scale, view.y - event.movementY / view.scale, view.scale);
};
$('picture').onclick = event => {
  const shape = event.target.closest('.k');
  if (shape && dragged < 5) showKernel(+shape.id.split('-')[1], false);
};
$('picture').addEventListener('wheel', event => {
  event.preventDefault();
  if (!whole) return;
  if (event.ctrlKey) look(view.x, view.y, Math.min(4, view.scale * Math.exp(-event.deltaY / 300)));
  else look(view.x + event.deltaX / view.scale, view.y + event.deltaY / view.scale, view.scale);
}, {passive: false});
onresize = () => view && look(view.x, view.y, view.scale);
showStage(fused);
</script>
</html>
)page";
}

}  // namespace weft
