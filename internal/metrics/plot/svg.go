package plot

import (
	"bufio"
	"encoding/xml"
	"fmt"
	"image/color"
	"io"
)

type svg struct{ *bufio.Writer }

// SVG writes the charts as one picture.
func SVG(out io.Writer, charts []Chart) error {
	s := svg{bufio.NewWriter(out)}
	_, _, width, height := grid(charts)
	_, _ = fmt.Fprintf(s, `<svg xmlns="http://www.w3.org/2000/svg" width="%g" height="%g" viewBox="0 0 %[1]g %[2]g" font-family="sans-serif" font-size="12" fill="#282828">
<rect width="100%%" height="100%%" fill="white"/>
`, width, height)
	drawAll(s, charts)
	_, _ = s.WriteString("</svg>\n")
	return s.Flush()
}

func (s svg) line(dots []dot, width float64, colour color.RGBA) {
	_, _ = fmt.Fprintf(s, `<polyline fill="none" stroke="#%02x%02x%02x" stroke-width="%g" stroke-linecap="round" stroke-linejoin="round" points="`, colour.R, colour.G, colour.B, width)
	for _, d := range dots {
		_, _ = fmt.Fprintf(s, "%.1f,%.1f ", d.x, d.y)
	}
	_, _ = s.WriteString("\"/>\n")
}

func (s svg) text(at dot, where anchor, text string) {
	_, _ = fmt.Fprintf(s, `<text x="%.1f" y="%.1f" text-anchor="%s">`, at.x, at.y, map[anchor]string{atStart: "start", atMiddle: "middle", atEnd: "end"}[where])
	_ = xml.EscapeText(s, []byte(text))
	_, _ = s.WriteString("</text>\n")
}
