// Every fault that would keep someone from reading the page as it is now laid out, in sentences.
async (leastPixels) => {
  const faults = [];
  const SLACK = 1; // px
  const SPARE_HEIGHT = 0.25; // of a line of text's box, above and below its letters
  const page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) faults.push(`the page is ${page.scrollWidth} px wide`);

  for (const element of document.querySelectorAll("main *")) {
    const text = [...element.childNodes].filter(n => n.nodeType == Node.TEXT_NODE).map(n => n.data).join("").trim();
    if (!text || !element.checkVisibility()) continue;
    const size = parseFloat(getComputedStyle(element).fontSize);
    if (size < leastPixels) faults.push(`${size} px: ${text}`);
    const scrolls = element.closest(".scroll") && !matchMedia("print").matches;
    if (!scrolls && element.getBoundingClientRect().right > page.clientWidth + SLACK) faults.push(`off the page: ${text}`);
  }

  // An <img> hides its text, so each figure is laid out again in the open, at the same width.
  for (const image of document.images) {
    if (!image.checkVisibility()) continue;
    const bytes = Uint8Array.from(atob(image.src.split(",")[1]), letter => letter.charCodeAt(0));
    const parsed = new DOMParser().parseFromString(new TextDecoder().decode(bytes), "image/svg+xml");
    const svg = document.body.appendChild(parsed.documentElement);
    const shown = image.getBoundingClientRect();
    svg.setAttribute("width", shown.width);
    svg.setAttribute("height", shown.height);
    const frame = svg.getBoundingClientRect();
    const scale = shown.width / svg.viewBox.baseVal.width;
    const boxes = [];
    for (const element of svg.querySelectorAll("text")) {
      const text = element.textContent.trim();
      if (!text) continue;
      const size = scale * parseFloat(getComputedStyle(element.querySelector("tspan") ?? element).fontSize);
      const { left, right, top, bottom, width, height } = element.getBoundingClientRect();
      const isUpright = /rotate\(-90/.test(element.getAttribute("transform"));
      const [x, y] = isUpright ? [SPARE_HEIGHT * width, 0] : [0, SPARE_HEIGHT * height];
      const box = { text, left: left + x, right: right - x, top: top + y, bottom: bottom - y };
      if (size < leastPixels) faults.push(`${size.toFixed(1)} px in "${image.alt}": ${text}`);
      if (box.left < frame.left - SLACK || box.right > frame.right + SLACK || box.top < frame.top || box.bottom > frame.bottom)
        faults.push(`cut off in "${image.alt}": ${text}`);
      // Ticks, titles and keys must keep apart. Numbers on the data lie wherever the data put them.
      if (element.parentNode.querySelector("[id^=patch]")) continue;
      for (const other of boxes)
        if (box.left < other.right && other.left < box.right && box.top < other.bottom && other.top < box.bottom)
          faults.push(`overlapping in "${image.alt}": ${other.text} and ${text}`);
      boxes.push(box);
    }
    svg.remove();
  }
  return faults;
}
