//! The figures of a kernel or a region: as a whole, and by shape.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use super::figures::Figures;

/// The extents, which are empty for launches that gave none. `None` stands for all the shapes that
/// came after the limit.
pub type ShapeKey<'a> = Option<&'a [usize]>;

/// The launches of a kernel, or the visits to a region, that had one shape.
#[derive(Clone, Debug)]
pub struct ShapeStatistics {
    pub(super) shape: Option<Box<[usize]>>,
    pub(super) figures: Figures,
}

impl ShapeStatistics {
    /// The extents, or else the workgroup count. They are empty for the launches that gave neither,
    /// and `None` for the shapes that came after the limit.
    pub fn shape(&self) -> Option<&[usize]> {
        self.shape.as_deref()
    }
}

/// Figures, and the shapes that add up to them.
#[derive(Clone, Debug)]
pub struct Breakdown(Parts);

#[derive(Clone, Debug)]
enum Parts {
    /// All had one shape, or none, so its figures are the whole. That is the common case, and a
    /// program may have 400,000 kernels.
    One(ShapeStatistics),
    /// The whole, and its shapes with the longest total first.
    Several(Box<Figures>, Box<[ShapeStatistics]>),
}

impl Default for Breakdown {
    fn default() -> Self {
        Self::new(Figures::default(), Vec::new())
    }
}

impl Breakdown {
    pub(super) fn new(whole: Figures, mut shapes: Vec<ShapeStatistics>) -> Self {
        Self(match shapes.len() {
            0 => Parts::One(ShapeStatistics {
                shape: Some(Box::default()),
                figures: whole,
            }),
            1 => Parts::One(shapes.remove(0)),
            _ => Parts::Several(Box::new(whole), shapes.into()),
        })
    }

    /// The sum of `shapes`, which are all different.
    pub(super) fn of_shapes(mut shapes: Vec<ShapeStatistics>) -> Self {
        if shapes.len() == 1 {
            return Self(Parts::One(shapes.remove(0)));
        }
        shapes.sort_by_key(|shape| Reverse(shape.figures.total_ns()));
        Self::new(Figures::sum(shapes.iter().map(|it| &it.figures)), shapes)
    }

    pub(super) fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut by_shape = BTreeMap::<_, Vec<_>>::new();
        for (shape, figures) in parts.into_iter().flat_map(Self::by_shape) {
            by_shape.entry(shape).or_default().push(figures);
        }
        let shapes = by_shape.into_iter().map(|(shape, parts)| ShapeStatistics {
            shape: shape.map(Into::into),
            figures: match parts[..] {
                [only] => only.clone(),
                _ => Figures::sum(parts),
            },
        });
        Self::of_shapes(shapes.collect())
    }

    pub(super) fn whole(&self) -> &Figures {
        match &self.0 {
            Parts::One(only) => &only.figures,
            Parts::Several(whole, _) => whole,
        }
    }

    /// There are none if nothing had a shape.
    pub(super) fn shapes(&self) -> &[ShapeStatistics] {
        match &self.0 {
            Parts::One(only) if only.shape() == Some(&[]) => &[],
            Parts::One(only) => std::slice::from_ref(only),
            Parts::Several(_, shapes) => shapes,
        }
    }

    /// The figures under each shape. They add up to the whole, even if nothing had a shape.
    pub fn by_shape(&self) -> impl Iterator<Item = (ShapeKey<'_>, &Figures)> + Clone {
        let is_unshaped = self.shapes().is_empty() && self.whole().count() > 0;
        let shaped = self.shapes().iter().map(|it| (it.shape(), &it.figures));
        shaped.chain(is_unshaped.then(|| (Some(&[][..]), self.whole())))
    }
}

/// What tables and files call a shape: `8x384x384`, `none` or `other`.
pub fn shape_name(shape: ShapeKey<'_>) -> impl fmt::Display {
    fmt::from_fn(move |f| match shape {
        None => f.write_str("other"),
        Some([]) => f.write_str("none"),
        Some([first, rest @ ..]) => {
            write!(f, "{first}")?;
            rest.iter().try_for_each(|extent| write!(f, "x{extent}"))
        }
    })
}

/// The reverse of [`shape_name`].
pub(super) fn parse_shape(name: &str) -> Result<Option<Box<[usize]>>, String> {
    match name {
        "other" => Ok(None),
        "none" => Ok(Some(Box::default())),
        _ => (name.split('x').map(str::parse).collect::<Result<_, _>>())
            .map(Some)
            .map_err(|_| format!("`{name:.80}` is no shape")),
    }
}
