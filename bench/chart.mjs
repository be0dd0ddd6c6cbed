const [LABELS, PLOT, ROW, TOP] = [190, 500, 20, 44];

/** An SVG of bars, from [name, ratio] pairs. */
export function chart(ratios) {
  const unit = PLOT / Math.max(...ratios.map(([, ratio]) => ratio));
  const [width, height] = [LABELS + PLOT + 60, TOP + ratios.length * ROW + 26];
  const bars = ratios.map(([name, ratio], row) => {
    const [y, length] = [TOP + row * ROW, Math.round(ratio * unit)];
    return `<text x="${LABELS - 8}" y="${y + 12}" text-anchor="end">${name}</text>
<rect x="${LABELS}" y="${y}" width="${length}" height="${ROW - 5}" fill="#3b78c4"/>
<text x="${LABELS + length + 6}" y="${y + 12}">${ratio.toFixed(1)}x</text>`;
  });
  const even = Math.round(LABELS + unit);
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" font-family="sans-serif" font-size="12" fill="#222">
<rect width="${width}" height="${height}" fill="#fff"/>
<text x="12" y="24" font-size="14" font-weight="bold">Throughput, as a multiple of graphql-rate-limit-directive at its best</text>
${bars.join("\n")}
<path d="M${even} ${TOP - 4}V${height - 24}" stroke="#222" stroke-dasharray="3 3"/>
<text x="${even}" y="${height - 10}" text-anchor="middle">the peer</text>
</svg>
`;
}
