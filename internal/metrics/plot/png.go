package plot

import (
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"io"
	"math"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"
)

type raster struct{ *image.RGBA }

// PNG writes the charts as one picture. Its font has only ASCII.
func PNG(out io.Writer, charts []Chart) error {
	_, _, width, height := grid(charts)
	r := raster{image.NewRGBA(image.Rect(0, 0, int(width), int(height)))}
	draw.Draw(r.RGBA, r.Rect, image.White, image.Point{}, draw.Src)
	drawAll(r, charts)
	return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(out, r.RGBA)
}

// line covers each pixel by its distance from the line, which smooths the edges.
func (r raster) line(dots []dot, width float64, colour color.RGBA) {
	cover, reach := map[image.Point]float64{}, int(width/2)+1
	walk(dots, func(x, y float64) {
		for column := int(x) - reach; column <= int(x)+reach; column++ {
			for row := int(y) - reach; row <= int(y)+reach; row++ {
				if share := width/2 + 0.5 - math.Hypot(float64(column)-x, float64(row)-y); share > 0 {
					cover[image.Pt(column, row)] = max(cover[image.Pt(column, row)], min(share, 1))
				}
			}
		}
	})
	for at, share := range cover {
		old, mix := r.RGBAAt(at.X, at.Y), func(under, over uint8) uint8 { return uint8(float64(under)*(1-share) + float64(over)*share) }
		r.SetRGBA(at.X, at.Y, color.RGBA{mix(old.R, colour.R), mix(old.G, colour.G), mix(old.B, colour.B), 255})
	}
}

func (r raster) text(at dot, where anchor, text string) {
	pen := font.Drawer{Dst: r.RGBA, Src: image.NewUniform(textBlack), Face: basicfont.Face7x13}
	pen.Dot = fixed.P(int(at.x-float64(where)*float64(pen.MeasureString(text).Round())), int(at.y))
	pen.DrawString(text)
}
