//! What the three kinds do with a spec of a newer flux-operator.

use kube::core::DynamicObject;
use kube_manager::{Key, Stall, Strict};
use kube_manager_flux_api::keys;
use serde_json::{from_value, json};

use crate::{Lifecycle, events::Notice, managed::Managed};

impl Lifecycle {
    /// A stalled object that is deleted prunes nothing, like a suspended one: the field that we
    /// do not know may be one that says what to keep.
    pub(crate) fn stalling<K: Managed>(&self) -> Strict<K> {
        let enums = K::ENUMS.iter();
        let strict =
            enums.fold(Strict::new(), |it, (path, values)| it.one_of(path, values.to_vec()));
        let lifecycle = self.clone();
        strict.finalizer(keys::FINALIZER).on_stall(move |object, stall| {
            lifecycle.announce::<K>(object, stall);
        })
    }

    fn announce<K: Managed>(&self, object: &DynamicObject, stall: &Stall) {
        self.events.forward::<K>(object, Notice::warning(stall.reason(), stall.message()));
        // Without its spec it decodes, whatever that holds.
        let specless = json!({"metadata": object.metadata, "status": object.data["status"]});
        match from_value::<K>(json!(object)).or_else(|_| from_value(specless)) {
            Ok(object) => self.gauges.show(&object),
            Err(_) => self.gauges.replace::<K>(Key::of(object), None),
        }
    }
}
