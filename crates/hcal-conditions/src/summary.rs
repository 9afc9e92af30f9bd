use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use crate::{ChannelId, Digis, Hits, Status};

/// A count of hits by status, over any number of calls. Prints as one line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    n_ok: u64,
    faults: BTreeMap<Status, Fault>,
}

#[derive(Clone, Debug, PartialEq)]
struct Fault {
    count: u64,
    first_raw_id: u32,
}

impl Summary {
    /// Counts the hits that were made from `digis`.
    pub fn add(&mut self, digis: Digis<'_>, hits: &Hits) {
        for (&status, &first_raw_id) in hits.status.iter().zip(digis.raw_id) {
            if status == Status::Ok {
                self.n_ok += 1;
            } else {
                self.faults
                    .entry(status)
                    .or_insert(Fault {
                        count: 0,
                        first_raw_id,
                    })
                    .count += 1;
            }
        }
    }

    /// The number of hits with this status.
    pub fn count(&self, status: Status) -> u64 {
        match status {
            Status::Ok => self.n_ok,
            _ => self.faults.get(&status).map_or(0, |fault| fault.count),
        }
    }

    /// A sentence for each status seen other than `Ok`, with its count and its first channel.
    pub fn warnings(&self) -> Vec<String> {
        let describe = |(
            status,
            &Fault {
                count,
                first_raw_id,
            },
        ): (&Status, &Fault)| {
            let channel =
                ChannelId::decode(first_raw_id).map_or(String::new(), |id| format!(", {id}"));
            let outcome = if status.has_energy() {
                "a doubtful"
            } else {
                "no"
            };
            format!(
                "{status}: {outcome} energy for {count} of the hits, \
                 first at raw id {first_raw_id}{channel}"
            )
        };
        self.faults.iter().map(describe).collect()
    }
}

/// Adds the counts of later hits.
impl AddAssign for Summary {
    fn add_assign(&mut self, later: Self) {
        self.n_ok += later.n_ok;
        for (status, fault) in later.faults {
            let known = self.faults.entry(status);
            known
                .and_modify(|known| known.count += fault.count)
                .or_insert(fault);
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: u64 = Status::ALL.iter().map(|&status| self.count(status)).sum();
        write!(f, "{total} hits: {} ok", self.n_ok)?;
        self.faults
            .iter()
            .try_for_each(|(status, fault)| write!(f, ", {} {status}", fault.count))
    }
}
