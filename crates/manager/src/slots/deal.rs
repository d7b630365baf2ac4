//! Which slot a key is in, and which replica should hold it. No I/O.

use kube_manager_cluster::Key;

/// Replicas that differ in this or in [`slot`] would run one key twice, so neither may ever change.
pub(crate) const SLOTS: usize = 64;

/// By the namespace and the name, which a deleted object and its successor share.
pub(crate) fn slot(key: &Key) -> usize {
    let path = [key.namespace().unwrap_or(""), "/", key.name()];
    let fnv = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let hash = path.iter().flat_map(|it| it.bytes()).fold(0xcbf2_9ce4_8422_2325, fnv);
    // FNV-1a's high bits hardly depend on the last bytes, in which names differ.
    (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOTS.ilog2())) as usize
}

/// The slots that `me` should hold, as a mask. Every replica that sees the same comes to the same.
///
/// `replicas` are sorted, and `holders` has an index into them for each slot that one holds.
/// Only a replica with more than its share gives any up.
pub(super) fn deal(replicas: usize, holders: &[Option<usize>; SLOTS], me: usize) -> u64 {
    let held_by = |who| (0..SLOTS).filter(move |slot| holders[*slot] == who);
    let (share, extra) = (SLOTS / replicas, SLOTS % replicas);
    let mut order = Vec::from_iter(0..replicas);
    order.sort_by_key(|replica| held_by(Some(*replica)).count() <= share);
    let mut free = held_by(None);
    for replica in 0..replicas {
        let due = share + usize::from(order[..extra].contains(&replica));
        let dealt = held_by(Some(replica)).chain(&mut free).take(due);
        let dealt = dealt.fold(0, |mask, slot| mask | 1 << slot);
        if replica == me {
            return dealt;
        }
    }
    0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lets replicas act on one slot at a time, in a random order, until none wants to.
    fn settle(
        replicas: usize,
        holders: &mut [Option<usize>; SLOTS],
        rng: &mut fastrand::Rng,
    ) -> usize {
        let mut taken = 0;
        loop {
            let wishes = (0..replicas).flat_map(|me| {
                let (dealt, holders) = (deal(replicas, holders, me), *holders);
                (0..SLOTS).filter_map(move |slot| match (dealt >> slot & 1, holders[slot]) {
                    (1, None) => Some((slot, Some(me))),
                    (0, Some(holder)) if holder == me => Some((slot, None)),
                    _ => None,
                })
            });
            let Some((slot, holder)) = rng.choice(Vec::from_iter(wishes)) else { return taken };
            holders[slot] = holder;
            taken += usize::from(holder.is_some());
        }
    }

    #[test]
    fn replicas_even_out_and_move_only_what_comes_or_goes() {
        let (mut holders, rng) = ([None; SLOTS], &mut fastrand::Rng::with_seed(1));
        for replicas in (1..=9).chain((1..9).rev()) {
            holders.iter_mut().for_each(|it| _ = it.take_if(|holder| *holder >= replicas));
            let free = holders.iter().filter(|it| it.is_none()).count();
            let taken = settle(replicas, &mut holders, rng);
            let count = |replica| holders.iter().filter(|it| **it == Some(replica)).count();
            let fair = SLOTS / replicas..=SLOTS.div_ceil(replicas);
            assert!((0..replicas).all(|it| fair.contains(&count(it))) && !holders.contains(&None));
            assert_eq!(taken, if free > 0 { free } else { SLOTS / replicas }, "with {replicas}");
        }
    }

    #[test]
    fn similar_names_spread_and_a_keys_slot_is_fixed() {
        let mut counts = [0; SLOTS];
        (0..6400).for_each(|n| counts[slot(&Key::new("shop", &format!("db-{n}")))] += 1);
        assert!(counts.iter().all(|count| (60..140).contains(count)), "{counts:?}");
        let keys = [
            Key::new("shop", "cart"),
            Key::new("shop", "cart").in_cluster("east"),
            Key::named("a"),
        ];
        assert_eq!(keys.each_ref().map(slot), [54, 54, 11]);
    }
}
