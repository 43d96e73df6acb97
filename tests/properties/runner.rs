use std::{env, thread, time::Duration};

use proptest::{
    strategy::Strategy,
    test_runner::{Config, TestCaseResult, TestRunner},
};

const CASES_PER_ROUND: u32 = 500;

/// Tries a property on one round of fresh cases, or on as many rounds as fit into `PROPERTY_SECONDS`.
pub fn check<S: Strategy>(inputs: S, property: impl Fn(S::Value) -> TestCaseResult) {
    let seconds = env::var("PROPERTY_SECONDS").map_or(0, |text| text.parse().expect("PROPERTY_SECONDS is a number"));
    let timer = thread::spawn(move || thread::sleep(Duration::from_secs(seconds)));
    let mut cases = 0;
    while cases == 0 || !timer.is_finished() {
        let config = Config { cases: CASES_PER_ROUND, failure_persistence: None, ..Config::default() };
        TestRunner::new(config).run(&inputs, &property).unwrap_or_else(|failure| panic!("{failure}"));
        cases += CASES_PER_ROUND;
    }
    println!("{}: {cases} cases", thread::current().name().unwrap_or_default());
}
