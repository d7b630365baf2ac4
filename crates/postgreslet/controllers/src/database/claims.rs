//! Keeps two orders that want one name from both finding it free.

use std::collections::HashSet;

use parking_lot::Mutex;

/// The names of the databases that a pass is working on.
#[derive(Default)]
pub(super) struct Claims(Mutex<HashSet<String>>);

pub(super) struct Claim<'a>(&'a Claims, &'a str);

impl Claims {
    /// `None` while another pass has the name.
    pub(super) fn claim<'a>(&'a self, name: &'a str) -> Option<Claim<'a>> {
        let free = self.0.lock().insert(name.into());
        free.then(|| Claim(self, name))
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.0.lock().remove(self.1);
    }
}
