//! Invents new lines for a heuristic, each with its meaning in plain words.

use crate::dice::Dice;

/// A piece of a heuristic, and how to say it.
pub struct Phrase {
    pub code: String,
    pub words: String,
}

/// An input of the heuristic, and how to say it.
type Quantity = (&'static str, &'static str);

pub const QUANTITIES: [Quantity; 3] =
    [("gap", "the gap left"), ("free", "the free space"), ("item", "the item's size")];

/// A line that raises or lowers the priority of some bins.
pub fn rule(dice: &mut Dice) -> Phrase {
    // The item is the same for every bin, so a test of it alone would change no choice.
    let quantity = bin_quantity(dice);
    let mut test = condition(quantity, dice);
    if dice.percent() < 20 {
        let other = condition(other_quantity(quantity.0, dice), dice);
        test.code += &format!(" and {}", other.code);
        test.words += &format!(" and {}", other.words);
    }
    let (operator, verb) = dice.either(("+=", "Favour"), ("-=", "Avoid"));
    let amount = amount(dice);
    Phrase {
        code: format!("if {}: priority {operator} {}", test.code, amount.code),
        words: format!("{verb} bins where {}, by {}", test.words, amount.words),
    }
}

pub fn other_quantity(name: &str, dice: &mut Dice) -> Quantity {
    loop {
        if let Some(quantity) = dice.pick(&QUANTITIES).filter(|(other, _)| *other != name) {
            return quantity;
        }
    }
}

pub fn condition((name, subject): Quantity, dice: &mut Dice) -> Phrase {
    let size = dice.size();
    let (code, predicate) = match dice.percent() {
        0..15 => (format!("{name} <= {size}"), format!("at most {size}")),
        15..30 => (format!("{name} > {size}"), format!("over {size}")),
        _ => {
            let end = size + 1.0 + dice.size().max(dice.size());
            let code = format!("{size} < {name} <= {end}");
            (code, format!("over {size} and at most {end}"))
        }
    };
    let words = format!("{subject} is {predicate}");
    Phrase { code, words }
}

/// The gap is drawn more often, as it reflects both the bin and the item.
fn bin_quantity(dice: &mut Dice) -> Quantity {
    QUANTITIES[usize::from(dice.percent() < 20)]
}

fn amount(dice: &mut Dice) -> Phrase {
    if dice.percent() < 80 {
        let code = dice.weight().to_string();
        let words = code.clone();
        return Phrase { code, words };
    }
    let factor = dice.factor();
    let (name, subject) = dice.pick(&QUANTITIES).unwrap_or(QUANTITIES[0]);
    Phrase { code: format!("{factor} * {name}"), words: format!("{factor} times {subject}") }
}
