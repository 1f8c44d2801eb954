//! The only source of chance, so that a seed repeats a run exactly.

use redial_engine::Millis;

pub struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// A number in `0..1`.
    pub fn luck(&mut self) -> f64 {
        self.0.f64()
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.luck() < probability
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.u64(..end as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// Up to `longest`, with each order of magnitude as likely as the next.
    pub fn span(&mut self, longest: Millis) -> Millis {
        let bits = self.0.u32(0..=longest.ilog2() + 1);
        self.0.i64(0..=longest.min(1 << bits))
    }
}

impl rand_core::RngCore for Dice {
    fn next_u32(&mut self) -> u32 {
        self.0.u32(..)
    }

    fn next_u64(&mut self) -> u64 {
        self.0.u64(..)
    }

    fn fill_bytes(&mut self, bytes: &mut [u8]) {
        self.0.fill(bytes);
    }
}
