//! The profiled program of the tests in this directory, as an executable.

mod steps;

fn main() {
    steps::follow_steps();
}
