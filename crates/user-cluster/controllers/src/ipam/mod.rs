//! Gives static addresses to the Machines that list `ipam` among their initializers.
//!
//! The Machines are the only record of which addresses are taken. One worker gives them
//! out, and reads its own writes, so no address is given twice however far the watch lags.

mod machine;
mod network;

use std::{net::IpAddr, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, bail};
use kube_manager::{
    Action, Change, Cluster, Context, Controller, ErrorKind, Index, Key, Manager, WithReason,
    terminal,
};
use kube_manager_user_cluster_api::machines::{Machine, machine_crd};
use parking_lot::Mutex;

pub use self::network::Network;
use self::network::{Position, candidates};

/// The index value of Machines that want an address.
const WAITING: &str = "waiting";

/// Settings of the controller.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Each is used up before the next.
    pub networks: Vec<Network>,
}

/// Mounts the controller, and one that creates the Machine CRD if it is missing.
pub fn add(manager: Manager, user: &Cluster, options: Options) -> Manager {
    let machines = user.watch::<Machine>();
    let index = machines.index(|it| {
        let waiting = machine::wants_address(it).then(|| WAITING.to_owned());
        machine::address(it).map(|address| address.to_string()).into_iter().chain(waiting)
    });
    let pool = Arc::new(Pool { networks: options.networks, index, ledger: Mutex::default() });
    let controller = Controller::<Machine>::new(&machines)
        .named("kkp-ipam-controller")
        .partial_view()
        .watches_changes::<Machine>(&machines, {
            let pool = pool.clone();
            move |change| if may_free_address(change) { pool.reopen() } else { Vec::new() }
        })
        .backoff(Duration::from_millis(100), Duration::from_secs(300))
        .warns("ReconcilingError")
        .with_state(pool)
        .on_gone(async |_, cx: Context<Arc<Pool>>| {
            cx.state().settle(cx.key());
            Ok(Action::await_change())
        });
    manager
        .add(controller.run(reconcile))
        .add(Controller::single("machine-crd", user).run_single(create_crd))
}

async fn create_crd(cx: Context) -> Result<Action> {
    cx.cluster().live().create_once(&machine_crd()).await?;
    Ok(Action::await_change())
}

async fn reconcile(machine: Machine, cx: Context<Arc<Pool>>) -> Result<Action> {
    if machine::wants_address(&machine) {
        cx.state().serve(cx.cluster(), &machine).await?;
        cx.state().settle(cx.key());
    } else {
        cx.state().settle(cx.key());
        machine::check_cidr(&machine).map_err(terminal).with_reason("InvalidAddress")?;
    }
    Ok(Action::await_change())
}

fn may_free_address(change: &Change<'_, Machine>) -> bool {
    let held = change.before().and_then(|before| machine::address(&before));
    change.after().is_none_or(|after| held.is_some() && held != machine::address(&after))
}

struct Pool {
    networks: Vec<Network>,
    /// Machines by their address, and under [`WAITING`].
    index: Index<Machine>,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    /// Where the last search ended. It saves each Machine a walk past all the others.
    resume_at: Position,
    /// An address may have come free below that.
    reopened: bool,
    /// Addresses in writes that got no response. One can land until its Machine has changed.
    unconfirmed: Vec<(IpAddr, Key)>,
}

impl Pool {
    async fn serve(&self, user: &Cluster, machine: &Machine) -> Result<()> {
        let key = Key::of(machine);
        let (network, address) = self.lowest_free(&key).await?;
        let written = user.edit(machine, |latest| {
            if machine::wants_address(latest) {
                machine::assign(latest, network, address)?;
            }
            anyhow::Ok(())
        });
        let written = written.await.inspect_err(|error| {
            let unconfirmed = &mut self.ledger.lock().unconfirmed;
            let offer = (address, key);
            if error.kind() == ErrorKind::Unavailable && !unconfirmed.contains(&offer) {
                unconfirmed.push(offer);
            }
        });
        if written.with_context(|| format!("cannot assign {address}"))?.changed() {
            tracing::info!(%address, "assigned an address");
        }
        Ok(())
    }

    async fn lowest_free(&self, machine: &Key) -> Result<(&Network, IpAddr)> {
        let (start, promised) = {
            let mut ledger = self.ledger.lock();
            let is_retry = ledger.unconfirmed.iter().any(|(_, key)| key == machine);
            if std::mem::take(&mut ledger.reopened) || is_retry {
                ledger.resume_at = Position::default();
            }
            let to_others = ledger.unconfirmed.iter().filter(|(_, key)| key != machine);
            (ledger.resume_at, to_others.map(|(address, _)| *address).collect::<Vec<_>>())
        };
        // The second round makes sure that the short cut never turns a Machine away.
        for from in [start, Position::default()] {
            for (position, network, address) in candidates(&self.networks, from) {
                let holders = self.index.list(&address.to_string()).await?;
                if holders.is_empty() && !promised.contains(&address) {
                    holders.all().context("a Machine that cannot be read may hold any address")?;
                    self.ledger.lock().resume_at = position;
                    return Ok((network, address));
                }
            }
        }
        bail!("every address of every network is taken; delete a Machine or add a network")
    }

    /// Notes that an address may be free, and gives the Machines that wait for one.
    fn reopen(&self) -> Vec<Key> {
        self.ledger.lock().reopened = true;
        self.index.known_keys(WAITING)
    }

    /// Forgets the unconfirmed writes to a Machine that has since changed or gone.
    fn settle(&self, machine: &Key) {
        let mut ledger = self.ledger.lock();
        let forgotten = ledger.unconfirmed.extract_if(.., |(_, key)| key == machine).count();
        ledger.reopened |= forgotten > 0;
    }
}
