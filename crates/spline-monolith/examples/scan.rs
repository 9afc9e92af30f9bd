//! Scans one dial of a simulated sample, and prints the sum of the event weights.

use spline_monolith::simulate::Simulation;
use spline_monolith::{Backend, Error, Reweighter, Settings};

fn main() -> Result<(), Error> {
    let monolith = Simulation::default().monolith()?;
    let mut reweighter = Reweighter::new(&monolith, Settings::default(), Backend::Auto)?;
    println!("dial_2  sum of weights  negative");
    for value in [-3.0, -1.5, 0.0, 1.5, 3.0] {
        let weights = reweighter.run(&monolith.point(&[("dial_2", value)])?)?;
        let sum: f64 = weights.values.iter().copied().map(f64::from).sum();
        println!("{value:6.1}  {sum:14.2}  {:8}", weights.count_negative());
    }
    Ok(())
}
