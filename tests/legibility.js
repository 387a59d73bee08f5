// Runs in the page, for legibility.py. Returns a sentence for each fault.
({ smallestText, leastFormulaScale, slack, onPaper }) => {
  const faults = new Set();
  const pageWidth = document.documentElement.clientWidth;
  const quoted = (element) => JSON.stringify((element.alt || element.textContent).trim().slice(0, 50));
  const fontSize = (element) => parseFloat(getComputedStyle(element).fontSize);
  const hasOwnText = (element) =>
    [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  const sticksOut = (inner, outer) =>
    inner.left < outer.left - slack || inner.right > outer.right + slack ||
    inner.top < outer.top - slack || inner.bottom > outer.bottom + slack;

  function checkText(element, scale, where) {
    const size = fontSize(element) * scale;
    if (hasOwnText(element) && size < smallestText)
      faults.add(`tiny text${where}, at ${size.toFixed(1)} px: ${quoted(element)}`);
  }

  function checkScrolling(element) {
    const overflow = getComputedStyle(element).overflowX;
    const canScroll = !onPaper && ["auto", "scroll"].includes(overflow);
    if (overflow !== "visible" && !canScroll && element.scrollWidth > element.clientWidth + slack)
      faults.add(`clipped: ${quoted(element)}`);
  }

  function checkFormula(image) {
    const box = image.getBoundingClientRect();
    if (box.left < -slack || box.right > pageWidth + slack) faults.add(`cut-off formula: ${quoted(image)}`);
    if (box.width < leastFormulaScale * image.naturalWidth) faults.add(`shrunken formula: ${quoted(image)}`);
  }

  function lettersOf(text) {
    const SPARE = 0.25; // of a line's box, above and below its letters
    const { left, right, top, bottom, width, height } = text.getBoundingClientRect();
    const isUpright = /rotate\(-90/.test(text.getAttribute("transform"));
    const [x, y] = isUpright ? [SPARE * width, 0] : [0, SPARE * height];
    return { text, left: left + x, right: right - x, top: top + y, bottom: bottom - y };
  }

  // Ticks, titles and keys must keep apart. Boxed numbers lie wherever the data put them.
  function checkOverlaps(svg) {
    const isLabel = (text) => text.textContent.trim() && !text.parentNode.querySelector("[id^=patch]");
    const boxes = [...svg.querySelectorAll("text")].filter(isLabel).map(lettersOf);
    for (const [place, a] of boxes.entries())
      for (const b of boxes.slice(0, place))
        if (a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)
          faults.add(`overlapping in a figure: ${quoted(a.text)} and ${quoted(b.text)}`);
  }

  // Nothing inside an <img> can be measured, so lay out a copy of its drawing at the same width.
  function checkFigure(image) {
    const [kind, encoded] = image.src.split(";base64,");
    if (kind !== "data:image/svg+xml") return faults.add(`a figure that isn't SVG: ${quoted(image)}`);
    const source = new TextDecoder().decode(Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0)));
    const svg = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
    const { width, height } = image.getBoundingClientRect();
    svg.setAttribute("style", `width: ${width}px; height: ${height}px`);
    document.body.append(svg);
    checkOverlaps(svg);
    for (const text of svg.querySelectorAll("text, tspan")) {
      const { a, b } = text.getScreenCTM();
      checkText(text, Math.hypot(a, b), " in a figure");
      if (hasOwnText(text) && sticksOut(text.getBoundingClientRect(), svg.getBoundingClientRect()))
        faults.add(`text cut off in a figure: ${quoted(text)}`);
    }
    svg.remove();
  }

  const folded = document.querySelectorAll("details:not([open])");
  for (const fold of folded) fold.open = true;
  const fullWidth = document.documentElement.scrollWidth;
  if (fullWidth > pageWidth) faults.add(`overflow: the page is ${fullWidth} px wide, in ${pageWidth}`);
  for (const element of [...document.body.querySelectorAll("*")].filter((e) => e.checkVisibility())) {
    checkText(element, 1, "");
    checkScrolling(element);
    if (element.matches(".formula img, .inline img")) checkFormula(element);
    else if (element.matches("img")) checkFigure(element);
  }
  for (const fold of folded) fold.open = false;
  return [...faults];
}
