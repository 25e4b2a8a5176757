//! Making a scan's batches on several threads, and giving them out in order.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, SyncSender, channel, sync_channel};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use arrow_array::RecordBatch;

use super::RowRange;
use super::batches::Maker;
use super::blocks::Job;
use super::plan::{Plan, TASK_LEN, Task};
use crate::{Error, Result};

/// A thread hands batches over once they take this much, and waits if the last have not been taken.
const PARCEL_LEN: usize = 8 << 20;
/// What a task costs beside its bytes, so that few small ones go together.
const TASK_COST: u64 = 16 << 10;

pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, Into::into));
    *CORES
}

#[derive(Default)]
struct Parcel {
    batches: VecDeque<RecordBatch>,
    skipped: Vec<RowRange>,
    /// How the order ended, if this is its last.
    end: Option<Result<()>>,
}

type Order = (Vec<Task>, SyncSender<Parcel>);

pub struct Pool {
    plan: Option<Plan>,
    threads: usize,
    /// The threads start once there is a second order, and end when this is dropped.
    orders: Option<Sender<Order>>,
    /// The tasks of a scan that is too small for them.
    own: std::vec::IntoIter<Task>,
    /// Where the parcels of each order that is under way come, or why the plan failed there.
    ordered: VecDeque<Result<Receiver<Parcel>>>,
    parcel: Parcel,
}

impl Pool {
    pub fn new(plan: Plan, threads: usize) -> Self {
        Self {
            plan: Some(plan),
            threads,
            orders: None,
            own: Vec::new().into_iter(),
            ordered: VecDeque::new(),
            parcel: Parcel::default(),
        }
    }

    /// The next tasks, until they are worth a thread's while.
    fn bundle(&mut self) -> Result<Vec<Task>> {
        let (mut tasks, mut len) = (Vec::new(), 0);
        while let Some(mut plan) = self.plan.take_if(|_| len < TASK_LEN)
            && let Some(task) = plan.next()?
        {
            (len, self.plan) = (len + task.len() + TASK_COST, Some(plan));
            tasks.push(task);
        }
        Ok(tasks)
    }

    fn place_orders(&mut self, job: &Arc<Job>, maker: &Maker) {
        while self.plan.is_some() && self.ordered.len() < 2 * self.threads {
            match self.bundle() {
                Err(error) => self.ordered.push_back(Err(error)),
                Ok(tasks) if self.plan.is_none() && self.orders.is_none() => {
                    self.own = tasks.into_iter()
                }
                Ok(tasks) => {
                    let (sender, receiver) = sync_channel(1);
                    let sent = self
                        .orders
                        .get_or_insert_with(|| start(self.threads, job, maker))
                        .send((tasks, sender));
                    self.ordered.push_back(sent.map(|()| receiver).map_err(|_| Error::Thread));
                }
            }
        }
    }

    pub fn next(&mut self, job: &Arc<Job>, maker: &mut Maker) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.parcel.batches.pop_front() {
                return Ok(Some(batch));
            }
            if let Some(end) = self.parcel.end.take() {
                end?;
                self.ordered.pop_front();
            }
            self.place_orders(job, maker);
            match self.ordered.front() {
                Some(Ok(receiver)) => self.parcel = receiver.recv().map_err(|_| Error::Thread)?,
                Some(Err(_)) => return self.ordered.pop_front().transpose().map(|_| None),
                None => match maker.next()? {
                    None if self.own.next().map(|task| maker.blocks.give(task)).is_some() => {}
                    batch => return Ok(batch),
                },
            }
            maker.blocks.skipped.append(&mut self.parcel.skipped);
        }
    }
}

fn start(threads: usize, job: &Arc<Job>, maker: &Maker) -> Sender<Order> {
    let (sender, receiver) = channel::<Order>();
    let orders = Arc::new(Mutex::new(receiver));
    for _ in 0..threads {
        let (orders, mut maker) = (orders.clone(), maker.fork(job));
        let next = move || orders.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
        // If none can be started, the first order fails.
        let _ = std::thread::Builder::new()
            .spawn(move || std::iter::from_fn(next).try_for_each(|order| work(&mut maker, order)));
    }
    sender
}

/// Carries out an order, unless the scan is dropped.
fn work(maker: &mut Maker, (tasks, sender): Order) -> Option<()> {
    let (mut batches, mut len, mut tasks) = (VecDeque::new(), 0, tasks.into_iter());
    loop {
        let end = match maker.next() {
            Ok(Some(batch)) => {
                len += batch.get_array_memory_size();
                batches.push_back(batch);
                None
            }
            Ok(None) => tasks.next().map_or(Some(Ok(())), |task| {
                maker.blocks.give(task);
                None
            }),
            Err(error) => Some(Err(error)),
        };
        if end.is_some() || len >= PARCEL_LEN {
            let has_ended = end.is_some();
            sender
                .send(Parcel {
                    batches: std::mem::take(&mut batches),
                    skipped: std::mem::take(&mut maker.blocks.skipped),
                    end,
                })
                .ok()?;
            len = 0;
            if has_ended {
                return Some(());
            }
        }
    }
}
