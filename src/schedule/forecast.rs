//! What the control plane would make of some workloads, in several orders of events.
//!
//! A forecast is no proof: the real scheduler breaks ties at random, and the cluster moves on.

use super::control_plane::{ControlPlane, Workload};
use super::prelude::*;
use super::simulator::{PodId, Simulator};
use crate::cluster::Move;
use crate::kinds::resource_quota::Charge;

const MAX_RUNS: u64 = 16;
/// Even sound rules have unlucky orders. A stall in one run of this many, or fewer, is left out.
const RARE: usize = 8;
/// No further run starts once this much work is done.
const STEPS_FOR_RERUNS: usize = 500_000;
/// A brief forecast shares that out among its pods once they are more than this.
const PODS_AT_FULL_EFFORT: usize = 50;

pub struct Forecast<'a> {
    /// A typical one of those that stall, or else of all.
    pub run: Run<'a>,
    /// Whether every order of events stalls, or hardly any.
    pub is_certain: bool,
}

pub struct Run<'a> {
    pub end: ControlPlane,
    /// For each workload that was given, what keeps it from finishing. Empty in a brief forecast.
    pub stalls: Vec<Option<Stall<'a>>>,
    pub moves: Vec<Move>,
    /// How many of the given workloads' pods are not as they should be.
    stalled: usize,
}

pub enum Stall<'a> {
    /// The first pod without a node, by its index. For a DaemonSet the nodes are those of all such.
    Unschedulable(u64, Rejections<'a>),
    Quota(Charge),
}

impl<'a> Forecast<'a> {
    /// `pods` is about how many will be scheduled. The simulator is left as it was.
    pub fn of(simulator: &mut Simulator<'a>, workloads: &[Workload], pods: u64) -> Budgeted<Self> {
        simulator.expect_pods(pods);
        Self::of_runs(simulator, STEPS_FOR_RERUNS, |simulator, seed| {
            Run::of(simulator, workloads, seed, workloads.len())
        })
    }

    /// For one of many questions, which together schedule about `pods`. It does not say why.
    pub fn in_brief(
        simulator: &mut Simulator<'a>,
        workloads: &[Workload],
        pods: u64,
    ) -> Budgeted<Self> {
        simulator.expect_pods(pods);
        let steps = STEPS_FOR_RERUNS * PODS_AT_FULL_EFFORT / PODS_AT_FULL_EFFORT.max(pods as usize);
        Self::of_runs(simulator, steps, |simulator, seed| Run::of(simulator, workloads, seed, 0))
    }

    fn of_runs(
        simulator: &mut Simulator<'a>,
        steps_for_reruns: usize,
        run: impl Fn(&mut Simulator<'a>, u64) -> Budgeted<Run<'a>>,
    ) -> Budgeted<Self> {
        simulator.was_tight = false;
        let steps = simulator.cx.steps_left();
        let mut runs = vec![run(simulator, 0)?];
        for seed in 1..MAX_RUNS {
            let has_moved =
                runs.iter().flat_map(|run| &run.moves).any(|it| matches!(it, Move::Pod(..)));
            let may_differ = has_moved && (simulator.was_tight || runs[0].stalled > 0);
            if !may_differ || steps - simulator.cx.steps_left() > steps_for_reruns {
                break;
            }
            runs.push(run(simulator, seed)?);
        }
        runs.sort_by_cached_key(|run| (run.stalled, run.end.victims.len()));
        let finished = runs.partition_point(|run| run.stalled == 0);
        let is_rare = (runs.len() - finished) * RARE <= runs.len();
        let typical = if is_rare { finished / 2 } else { (finished + runs.len()) / 2 };
        let is_cut_short =
            runs.len() < RARE && steps - simulator.cx.steps_left() > steps_for_reruns;
        let run = runs.swap_remove(typical);
        // A lack of room shows in any run, but a few say little about the rules between pods.
        let is_by_pods = |stall: &Stall| matches!(stall, Stall::Unschedulable(_, it) if it.reasons().any(|it| it.is_other_pods()));
        let is_doubtful = is_cut_short && run.stalls.iter().flatten().any(is_by_pods);
        Ok(Self { run, is_certain: is_rare || (finished == 0 && !is_doubtful) })
    }
}

impl<'a> Run<'a> {
    /// Finds the stalls of the first `explained` workloads.
    fn of(
        simulator: &mut Simulator<'a>,
        workloads: &[Workload],
        seed: u64,
        explained: usize,
    ) -> Budgeted<Self> {
        let mark = simulator.mark();
        simulator.rng.seed(seed);
        let end = ControlPlane::run(simulator, workloads.to_vec())?;
        let given = || end.workloads.iter().take(workloads.len());
        let stalled = given().map(|it| it.pods.unscheduled.len() + it.pods.outdated.len()).sum();
        let stalls = given().take(explained).map(|workload| Stall::of(simulator, workload));
        let stalls = stalls.collect::<Budgeted<_>>()?;
        Ok(Self { end, stalls, moves: simulator.revert(mark), stalled })
    }
}

impl<'a> Stall<'a> {
    fn of(simulator: &mut Simulator<'a>, workload: &Workload) -> Budgeted<Option<Self>> {
        let Workload { template, ref pods, .. } = *workload;
        let Some((&first, pod)) =
            pods.unscheduled.first().and_then(|it| pods.current.get_key_value(it))
        else {
            return Ok(None);
        };
        if pods.uncreated.contains(&first) {
            return Ok(simulator.admit(&pod.shape)?.err().map(Self::Quota));
        }
        let (cx, mut rejections) = (simulator.cx, Rejections::default());
        let asked = if simulator.is_per_node(template) { usize::MAX } else { 1 };
        for &index in pods.unscheduled.iter().take(asked) {
            let cycle = simulator.cycle(PodId { template, index })?;
            cx.spend(cycle.nodes.len() * cycle.state.weight())?;
            rejections.merge(cycle.rejections());
        }
        Ok(Some(Self::Unschedulable(first, rejections)))
    }
}
