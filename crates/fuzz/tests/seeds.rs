//! Every target takes its seeds, and keeps its properties on changes to them.

use std::{panic::catch_unwind, thread};

use peacrab_fuzz::{Mutator, TARGETS, Target};

#[test]
fn seeds_are_taken_and_no_change_to_them_breaks_a_property() {
    thread::scope(|scope| TARGETS.iter().for_each(|target| _ = scope.spawn(|| play(target))));
}

fn play(target: &Target) {
    let check = |input: &[u8]| {
        catch_unwind(|| target.check(input))
            .unwrap_or_else(|_| panic!("{} fails on:\n{}", target.name, String::from_utf8_lossy(input)))
    };
    let (seeds, mut random) = (target.seeds(), fastrand::Rng::with_seed(2027));
    for seed in &seeds {
        assert!(check(seed), "{} refuses its seed:\n{}", target.name, String::from_utf8_lossy(seed));
    }
    let mutator = Mutator::new(&seeds);
    for seed in seeds.iter().cycle().take(target.rounds) {
        check(&(0..random.usize(1..5)).fold(seed.clone(), |input, _| mutator.change(&input, &mut random)));
    }
}

#[test]
fn a_journal_whose_turns_cannot_be_parted_is_not_compacted_for_ever() {
    let target = Target::named("journal");
    for seed in target.seeds() {
        let seed = String::from_utf8(seed).unwrap().replacen(r#""n":2,"#, r#""n":9999,"#, 1);
        let long = format!(r#""text":"{}""#, "word ".repeat(4000));
        target.check(seed.replacen(r#""text":"Hello""#, &long, 1).as_bytes());
    }
}

/// Each is a seed with one part replaced.
#[test]
fn inputs_that_once_broke_a_property_keep_it() {
    let (spaces, fence) = (" ".repeat(200), "`".repeat(200));
    for (target, part, replacement) in [
        ("journal", r#""n":19"#, r#""n":18446744073709551615"#),
        ("journal", r#""from":[6,7]"#, r#""from":[6,700]"#),
        ("journal", r#""from":[6,7]"#, r#""from":[600,7]"#),
        ("journal", r#""model_calls":1"#, r#""model_calls":18446744073709551615"#),
        ("nanobot", r#""toolTimeout":30"#, r#""toolTimeout":1e308"#),
        ("openclaw", "24:00", "late"),
        ("market-files", "10,9;10,5", "10,1e-27;10,5"),
        (
            "market-files",
            "10.8,11,10.7,10.9,10.4",
            "1100000000000000000B,-1100000000000000000B,-1100000000000000000B,1,1",
        ),
        ("market-replies", "[10.2,10.9,", "[10.2,1e-27,"),
        ("openai-chat", "0.25", "-1"),
        ("openai-responses", "0.25", "-1"),
        ("sieve", " <thinking>", &format!("{spaces}<thinking>")),
        ("sieve", "Like so:", &format!("{fence}\n{}\n<function=look></function>", &fence[..100])),
        ("market-replies", r#""f":"1.05""#, r#""f":"1e-27""#),
    ] {
        let target = Target::named(target);
        let seed =
            target.seeds().into_iter().map(|it| String::from_utf8(it).unwrap()).find(|it| it.contains(part));
        target.check(seed.unwrap().replacen(part, replacement, 1).as_bytes());
    }
}
