//! Makes each span of [`tracing`](https://docs.rs/tracing) one visit to a kernelscope region.
//!
//! ```
//! use tracing_subscriber::prelude::*;
//!
//! tracing_subscriber::registry().with(kernelscope_tracing::layer(kernelscope::global())).init();
//! ```
//!
//! A region has its span's name. The visit lasts from when the span is made until it closes, however
//! often it is entered, and what is launched while it is entered belongs to it. Without the feature
//! `measure` or `profile`, the layer does nothing.

use std::cell::RefCell;

use kernelscope::{Context, ContextGuard, ENABLED, Profiler, Visit};
use tracing_core::Subscriber;
use tracing_core::span::{Attributes, Id};
use tracing_subscriber::layer::{self, Layer};
use tracing_subscriber::registry::{LookupSpan, SpanRef};

/// The layer that gives spans to `profiler`. Add it to a subscriber once. It sees the spans that the
/// subscriber's filters let through, and takes a filter of its own like any layer.
pub fn layer(profiler: &Profiler) -> RegionLayer {
    RegionLayer(profiler.clone())
}

/// See [`layer()`].
#[derive(Clone, Debug)]
pub struct RegionLayer(Profiler);

thread_local! {
    /// The spans that this thread has entered, the latest last.
    static ENTERED: RefCell<Vec<(Id, ContextGuard)>> = const { RefCell::new(Vec::new()) };
}

fn context_of<S: for<'a> LookupSpan<'a>>(span: &SpanRef<'_, S>) -> Option<Context> {
    span.extensions().get::<Visit>().map(Visit::context)
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for RegionLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, spans: layer::Context<'_, S>) {
        let Some(span) = ENABLED.then(|| spans.span(id)).flatten() else {
            return;
        };
        // The thread's context has the entered spans, and any regions that the program opened in them.
        let outer = match attributes.is_contextual() {
            true => self.0.context(),
            false => span
                .parent()
                .as_ref()
                .and_then(context_of)
                .unwrap_or_default(),
        };
        let visit = self.0.region(span.name()).zone().start_in(outer);
        span.extensions_mut().replace(visit);
    }

    fn on_enter(&self, id: &Id, spans: layer::Context<'_, S>) {
        if let Some(context) = ENABLED.then(|| context_of(&spans.span(id)?)).flatten() {
            let guard = context.enter();
            // A thread that is ending has no list left, and leaves the context at once.
            let _ = ENTERED.try_with(|entered| entered.borrow_mut().push((id.clone(), guard)));
        }
    }

    fn on_exit(&self, id: &Id, _: layer::Context<'_, S>) {
        let take = |entered: &RefCell<Vec<(Id, ContextGuard)>>| {
            let mut entered = entered.borrow_mut();
            let latest = entered.iter().rposition(|(span, _)| span == id)?;
            Some(entered.remove(latest))
        };
        if ENABLED {
            drop(ENTERED.try_with(take));
        }
    }

    fn on_close(&self, id: Id, spans: layer::Context<'_, S>) {
        // The registry would drop it too, but while it holds locks that a sink which logs would need.
        let visit = ENABLED.then(|| spans.span(&id)?.extensions_mut().remove::<Visit>());
        drop(visit);
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/services.md")]
struct Manual;
