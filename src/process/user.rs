//! A user of this machine, as an option names one.

#[derive(Clone, Copy)]
#[allow(
    dead_code,
    reason = "only Tracy's guard reads the id, and only with glibc"
)]
pub(crate) enum User {
    Id(u32),
    Any,
}

impl User {
    /// Takes a name, a number, or `*` for anyone.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        if text == "*" {
            return Ok(Self::Any);
        }
        let id = text.parse().ok().or_else(|| super::user_id(text));
        id.map(Self::Id).ok_or_else(|| {
            format!(
                "`{text}` is no user of this machine; give a name, a user id, or `*` for anyone"
            )
        })
    }
}
