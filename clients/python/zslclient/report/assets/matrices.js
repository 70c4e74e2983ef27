// Draws each pair of matrices on canvases. A pair shares one square window onto the classes, and one pointed cell.
const RIGHT = "33 102 172", WRONG = "200 30 20", SIMILAR = [70, 20, 130], UNSEEN = "#d97706"; // as in the legends
const POINTED = "#16a34a";
const FULL_ERROR_SHARE = 0.5, SMALLEST_HIT = 1.5, SMALLEST_MISTAKE = 2.5;
const SMALLEST_LABEL = 8.5, LARGEST_LABEL = 12, STRIP = 8;
const FEWEST_SHOWN = 8, SHOWN_ROUND_A_CLASS = 24;
const tip = document.getElementById("tip");
const font = (size) => `${size}px system-ui, sans-serif`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class Confusion {
  constructor({ names, rows, confusion }) {
    const isRight = ([row, column]) => row === column; // painted last, or enlarged mistakes would hide them
    Object.assign(this, { names, rows, cells: confusion.sort((a, b) => isRight(a) - isRight(b)) });
    this.counts = new Map(confusion.map(([row, column, count]) => [row * names.length + column, count]));
  }

  // Cell by cell, not as a scaled image, in which a lone mistake among hundreds of classes would fade away.
  paint(context, view, cell) {
    for (const [row, column, count] of this.cells) {
      const share = count / this.rows[row];
      const strength = row === column ? share : Math.sqrt(share / FULL_ERROR_SHARE);
      const dot = Math.max(cell, row === column ? SMALLEST_HIT : SMALLEST_MISTAKE);
      context.fillStyle = `rgb(${row === column ? RIGHT : WRONG} / ${Math.min(strength, 1)})`;
      context.fillRect((column - view.column + 0.5) * cell - dot / 2, (row - view.row + 0.5) * cell - dot / 2, dot, dot);
    }
  }

  describe(row, column) {
    const count = this.counts.get(row * this.names.length + column) ?? 0, total = this.rows[row];
    return total ? `${count} of ${total} rows (${((100 * count) / total).toFixed(0)}%)` : "no test rows";
  }
}

class Similarity {
  constructor({ names, similarity }) {
    Object.assign(this, similarity, { levels: atob(similarity.levels) });
    const size = names.length, pixels = new ImageData(size, size);
    for (let row = 0, at = 0; row < size; row++) {
      for (let column = 0; column < size; column++, at += 4) {
        const strength = (this.cosine(row, column) - this.middle) / (this.high - this.middle || 1);
        pixels.data.set(SIMILAR, at);
        pixels.data[at + 3] = 255 * strength;
      }
    }
    this.image = Object.assign(document.createElement("canvas"), { width: size, height: size });
    this.image.getContext("2d").putImageData(pixels, 0, 0);
  }

  cosine(row, column) {
    if (row === column) return 1;
    const later = Math.max(row, column), level = this.levels.charCodeAt((later * (later - 1)) / 2 + Math.min(row, column));
    return this.low + (level / 255) * (this.high - this.low);
  }

  paint(context, view, cell) {
    context.imageSmoothingEnabled = cell * devicePixelRatio < 2;
    context.drawImage(this.image, view.column, view.row, view.size, view.size, 0, 0, view.size * cell, view.size * cell);
  }

  describe(row, column) {
    return `similarity ${this.cosine(row, column).toFixed(2)}`;
  }
}

function shortened(context, name, room) {
  const letters = [...name];
  let text = name;
  while (context.measureText(text).width > room && letters.pop()) text = `${letters.join("")}…`;
  return text;
}

class Pair {
  constructor(element) {
    const data = JSON.parse(element.querySelector("script").textContent);
    this.names = data.names;
    this.marked = data.unseen.includes(0) ? data.unseen : [];
    this.layers = { confusion: new Confusion(data), similarity: new Similarity(data) };
    this.canvases = [...element.querySelectorAll("canvas")];
    const context = Object.assign(this.canvases[0].getContext("2d"), { font: font(LARGEST_LABEL) });
    this.labelRoom = Math.ceil(Math.max(...data.names.map((name) => context.measureText(name).width))) + STRIP;
    this.status = element.querySelector("output");
    this.view = { row: 0, column: 0, size: data.names.length };
    this.pointed = null;
    this.canvases.forEach((canvas) => this.listen(canvas));
    for (const button of element.querySelectorAll("button")) {
      button.addEventListener("click", () => {
        const { row, column, size } = this.view;
        this.centre(row + size / 2, column + size / 2, size * Number(button.dataset.zoom));
      });
    }
    element.querySelector("input").addEventListener("input", (event) => this.find(event.target.value));
    new ResizeObserver(() => this.draw()).observe(element);
  }

  centre(row, column, wanted) {
    const count = this.names.length, size = Math.min(Math.max(Math.round(wanted), FEWEST_SHOWN), count);
    const first = (middle) => clamp(Math.round(middle - size / 2), 0, count - size);
    this.view = { row: first(row), column: first(column), size };
    this.draw();
  }

  find(text) {
    const wanted = text.trim().toLowerCase(), names = this.names.map((name) => name.toLowerCase());
    const at = names.includes(wanted) ? names.indexOf(wanted) : names.findIndex((name) => name.includes(wanted));
    this.pointed = wanted && at >= 0 ? { row: at, column: at } : null;
    this.centre(at, at, this.pointed ? SHOWN_ROUND_A_CLASS : Infinity);
    if (at < 0) this.status.value = "no such class is drawn here";
  }

  layout(canvas) {
    const width = canvas.clientWidth, room = Math.min(this.labelRoom, width / 4);
    const labelled = (width - room) / this.view.size >= SMALLEST_LABEL, margin = labelled ? room : STRIP;
    return { width, labelled, margin, cell: (width - margin - 1) / this.view.size };
  }

  cellUnder(canvas, event) {
    const { margin, cell } = this.layout(canvas), { row, column, size } = this.view;
    const [down, across] = [event.offsetY, event.offsetX].map((offset) => Math.floor((offset - margin) / cell));
    return Math.min(down, across) >= 0 && Math.max(down, across) < size ? { row: row + down, column: column + across } : null;
  }

  listen(canvas) {
    let drag = null;
    canvas.addEventListener("pointerdown", (event) => {
      drag = { x: event.clientX, y: event.clientY, moved: false, ...this.view };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!(drag && event.buttons)) return this.point(this.cellUnder(canvas, event), event);
      const { cell } = this.layout(canvas), down = event.clientY - drag.y, across = event.clientX - drag.x;
      drag.moved ||= Math.hypot(down, across) > 4;
      if (drag.moved) this.centre(drag.row + drag.size / 2 - down / cell, drag.column + drag.size / 2 - across / cell, drag.size);
    });
    canvas.addEventListener("pointerup", (event) => {
      const clicked = drag && !drag.moved && this.cellUnder(canvas, event);
      if (clicked) this.centre(clicked.row + 0.5, clicked.column + 0.5, this.view.size / 4);
      drag = null;
      this.point(this.cellUnder(canvas, event), event);
    });
    canvas.addEventListener("pointerleave", (event) => this.point(null, event));
  }

  point(cell, event) {
    this.pointed = cell;
    tip.hidden = !cell;
    if (cell) {
      const facts = Object.values(this.layers).map((layer) => layer.describe(cell.row, cell.column));
      tip.textContent = `true: ${this.names[cell.row]}\nanswer: ${this.names[cell.column]}\n${facts.join(", ")}`;
      tip.style.left = `${Math.min(event.clientX + 14, document.documentElement.clientWidth - tip.offsetWidth - 4)}px`;
      tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
    }
    this.draw();
  }

  draw() {
    for (const canvas of this.canvases) {
      const { width, labelled, margin, cell } = this.layout(canvas), side = cell * this.view.size;
      canvas.width = canvas.height = Math.round(width * devicePixelRatio);
      const context = canvas.getContext("2d");
      context.scale(devicePixelRatio, devicePixelRatio);
      context.translate(margin, margin);
      this.drawAxis(context, this.view.row, cell, labelled && margin, false);
      this.drawAxis(context, this.view.column, cell, labelled && margin, true);
      context.strokeStyle = "#b6bfc9";
      context.strokeRect(0, 0, side, side);
      context.rect(0, 0, side, side);
      context.clip();
      this.layers[canvas.dataset.kind].paint(context, this.view, cell);
      if (this.pointed) {
        context.strokeStyle = POINTED;
        context.strokeRect(0, (this.pointed.row - this.view.row) * cell, side, cell);
        context.strokeRect((this.pointed.column - this.view.column) * cell, 0, cell, side);
      }
      this.status.value = `${this.view.size} of ${this.names.length} classes a side${labelled ? "" : "; zoom in for names"}`;
    }
  }

  // The columns' axis is the rows', turned a quarter so that its names read upwards.
  drawAxis(context, first, cell, labelRoom, turned) {
    const outwards = turned ? 1 : -1;
    context.save();
    if (turned) context.rotate(-Math.PI / 2);
    context.font = font(Math.min(cell + 0.5, LARGEST_LABEL));
    context.textAlign = turned ? "left" : "right";
    context.textBaseline = "middle";
    for (let place = 0; place < this.view.size; place++) {
      context.fillStyle = UNSEEN;
      if (this.marked[first + place]) context.fillRect(2 * outwards, place * cell, 4 * outwards, cell);
      context.fillStyle = "#1c2530";
      if (labelRoom) context.fillText(shortened(context, this.names[first + place], labelRoom - STRIP), STRIP * outwards, (place + 0.5) * cell);
    }
    context.restore();
  }
}

for (const element of document.querySelectorAll(".matrices")) new Pair(element);
