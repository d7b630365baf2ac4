//! The ratios to controller-runtime as an SVG bar chart.

use super::Contender;
use super::measure::Results;

const WIDTH: f64 = 760.0;
const LEFT: f64 = 130.0;
const TOP: f64 = 64.0;
const ROW: f64 = 40.0;
const PIXELS_PER_RATIO: f64 = 280.0;
/// Longer bars are cut here; their labels stay true.
const LONGEST: f64 = 2.0;
const SERIES: [(Contender, &str); 2] =
    [(Contender::Ours, "#0969da"), (Contender::KubeRs, "#afb8c1")];
const TARGET: &str = "#cf222e";
const TITLE: &str = "Cost relative to controller-runtime (shorter is better)";

pub(super) fn svg(results: &Results) -> String {
    let rows: Vec<_> =
        results.measures().filter_map(|measure| Some((measure, measure.target?))).collect();
    let bottom = TOP + ROW * rows.len() as f64;
    let height = bottom + 28.0;
    let x = |ratio: f64| (LEFT + ratio.min(LONGEST) * PIXELS_PER_RATIO).round();

    let mut svg = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img" font-family="sans-serif" font-size="12">"#
        ),
        format!("<title>{TITLE}</title>"),
        rect(0.0, 0.0, WIDTH, height, "#fff"),
        text(LEFT, 22.0, "start", TITLE),
    ];
    let series = SERIES.map(|(contender, colour)| (contender.to_string(), colour));
    let legend = series.into_iter().chain([("target".to_owned(), TARGET)]);
    for ((name, colour), left) in legend.zip([LEFT, LEFT + 130.0, LEFT + 220.0]) {
        svg.extend([rect(left, 36.0, 12.0, 12.0, colour), text(left + 18.0, 46.0, "start", &name)]);
    }
    for tick in [0.0, 0.5, 1.0, 1.5, LONGEST] {
        let (colour, label) = match tick {
            1.0 => ("#57606a", "1 = controller-runtime".to_owned()),
            _ => ("#eaeef2", tick.to_string()),
        };
        svg.push(rect(x(tick), TOP, 1.0, bottom - TOP, colour));
        svg.push(text(x(tick), bottom + 16.0, "middle", &label));
    }

    for (row, (measure, target)) in rows.into_iter().enumerate() {
        let top = TOP + ROW * row as f64 + 6.0;
        svg.push(text(LEFT - 8.0, top + 18.0, "end", measure.name));
        for ((contender, colour), top) in SERIES.into_iter().zip([top, top + 14.0]) {
            let Some(ratio) = results.ratio(measure, contender) else { continue };
            // Keep the label clear of the target's mark.
            let crossed = contender == Contender::Ours && (ratio..ratio + 0.12).contains(&target);
            let end = x(if crossed { target } else { ratio });
            svg.push(rect(LEFT, top, x(ratio) - LEFT, 13.0, colour));
            svg.push(text(end + 5.0, top + 11.0, "start", &format!("{ratio:.2}")));
        }
        svg.push(rect(x(target) - 1.0, top - 3.0, 2.0, 17.0, TARGET));
    }
    svg.join("\n") + "\n</svg>\n"
}

fn rect(x: f64, y: f64, width: f64, height: f64, fill: &str) -> String {
    format!(r#"<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{fill}"/>"#)
}

fn text(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!(r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>"#)
}
