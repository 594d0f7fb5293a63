//! Spends its CPU time in a function that is inlined into a method.

mod shapes {
    pub struct Grid(pub u64);

    #[inline(always)]
    fn step(cell: u64) -> u64 {
        cell.wrapping_mul(6364136223846793005).rotate_left(7) ^ 1
    }

    impl Grid {
        #[inline(never)]
        pub fn relax(&mut self, rounds: usize) {
            for _ in 0..rounds {
                self.0 = step(self.0);
            }
        }
    }
}

fn main() {
    let count = std::env::args().count();
    let mut grid = shapes::Grid(count as u64);
    grid.relax(count * 100_000_000);
    println!("{}", grid.0);
}
