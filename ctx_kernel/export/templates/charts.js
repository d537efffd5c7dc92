// Each chart's description stays until its library has drawn it.
document.querySelectorAll('figure > .live').forEach(async (holder, number) => {
  const spec = JSON.parse(holder.dataset.spec);
  const [description, target] = [holder.firstChild, document.createElement('div')];
  target.id = `live-chart-${number}`;
  holder.append(target);
  if (holder.dataset.format === 'plotly') {
    await Plotly.newPlot(target, spec.data, spec.layout, { staticPlot: true, responsive: true });
    if (target.querySelector('.gl-container > *')) {
      // What WebGL has drawn would print blank.
      const picture = new Image(target.offsetWidth);
      picture.src = await Plotly.toImage(target, { width: null, height: null, scale: 2 });
      target.replaceWith(picture);
    }
  } else {
    await Bokeh.embed.embed_item({ doc: spec, root_id: spec.roots[0].id }, target.id);
  }
  description.remove();
});
