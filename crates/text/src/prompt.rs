//! DT-GPT's prompt, in four parts: the visits, baseline facts, what to forecast when, and the task.
//!
//! Stored models have learned this wording, so it cannot change.

use forecast::{Cell, Error, Schema, Window};
use record::{Clock, Sex};

use crate::answer::{Form, Variable, quoted};
use crate::{Message, Voice};

/// Each value that is asked for takes about ten tokens, in the question and in the answer. This
/// leaves over a third of the context for the history.
const CONTEXT_A_VALUE: usize = 16;

/// One question about one window.
pub struct Prompt<'a> {
    pub schema: &'a Schema,
    pub window: &'a Window,
    pub form: &'a Form,
}

/// The most tokens in a prompt and its answer.
pub fn context(schema: &Schema) -> usize {
    schema.task.text.unwrap_or_default().context
}

/// The most values that one question may ask for.
pub fn room(schema: &Schema) -> usize {
    (context(schema) / CONTEXT_A_VALUE).max(1)
}

/// A number of steps in the task's unit of time.
pub fn span(schema: &Schema, steps: i32) -> String {
    Clock::Numbers.format(f64::from(steps) * schema.task.step)
}

impl Prompt<'_> {
    /// The text with as many of the latest visits as leave room for the answer, and how many do not.
    pub fn fitted(&self, voice: &Voice) -> Result<(String, usize), Error> {
        let widest = |variable: &Variable| {
            variable.limits[usize::from(variable.limits[1] > -variable.limits[0] / 10.0)]
        };
        let answer = self.form.write(&self.form.slots().map(widest).collect::<Vec<_>>());
        let length = |left_out: usize| {
            let (before, after) = voice.around_answer(&[Message::user(self.text(left_out))])?;
            Ok::<_, Error>(voice.encode(&[before, answer.clone(), after].concat())?.len())
        };
        let (limit, choices) = (context(self.schema), Vec::from_iter(0..=self.visits().count()));
        if length(0)? <= limit {
            return Ok((self.text(0), 0));
        }
        let left_out =
            choices.partition_point(|&left_out| length(left_out).is_ok_and(|n| n > limit));
        if left_out == choices.len() {
            return Err(Error::Context { needed: length(left_out - 1)?, limit });
        }
        Ok((self.text(left_out), left_out))
    }

    fn visits(&self) -> impl Iterator<Item = &[Cell]> {
        self.window.history.chunk_by(|a, b| a.step == b.step)
    }

    fn text(&self, left_out: usize) -> String {
        let (unit, visits) = (self.schema.task.time_unit.name(), Vec::from_iter(self.visits()));
        let later = |from: i32, to: i32| format!("{} {unit} later", span(self.schema, to - from));
        let (mut lines, mut previous) = (Vec::new(), None);
        for visit in &visits[left_out..] {
            let when = previous.replace(visit[0].step).map(|from| later(from, visit[0].step));
            lines.push(format!(
                "{}: {}.",
                when.as_deref().unwrap_or("First visit"),
                self.phrases(visit)
            ));
        }
        match previous {
            None => lines.push("No visits.".into()),
            Some(0) => {}
            Some(step) => lines.push(format!("It is now {}.", later(step, 0))),
        }

        let age = self.window.age.map(|age| format!("age {}", age.floor()));
        let sex =
            self.window.sex.map(|sex| if sex == Sex::Male { "male" } else { "female" }.into());
        let facts: Vec<String> = age.into_iter().chain(sex).collect();
        lines.extend((!facts.is_empty()).then(|| format!("Baseline: {}.", facts.join(", "))));
        let last = self
            .form
            .0
            .iter()
            .filter_map(|(variable, _)| self.window.past(variable.id).next_back());
        let last: Vec<Cell> = last.copied().collect();
        if visits.len() > 1 && !last.is_empty() {
            lines.push(format!("Last values: {}.", self.phrases(&last)));
        }

        let times = |(variable, steps): &(Variable, Vec<i32>)| {
            let times: Vec<String> = steps.iter().map(|&step| span(self.schema, step)).collect();
            format!("{}:[{}]", quoted(&variable.name), times.join(","))
        };
        lines.push(format!("{{{}}}", self.form.0.iter().map(times).collect::<Vec<_>>().join(",")));
        lines.push(format!("Forecast these, in {unit} from now, as JSON."));
        lines.join("\n")
    }

    fn phrases(&self, cells: &[Cell]) -> String {
        let phrase = |cell: &Cell| {
            let asked = self.form.0.iter().find(|(variable, _)| variable.id == cell.id);
            let numeric = asked
                .map(|(variable, _)| variable.clone())
                .or_else(|| Variable::known(self.schema, cell.id));
            if let Some(variable) = numeric {
                return Some(format!("{}={}", variable.name, variable.spell(cell.value)));
            }
            let channel = self.schema.channel(cell.id)?;
            let sign = if channel.category.is_empty() { "" } else { "=" };
            Some(format!("{}{sign}{}", channel.variable, channel.category))
        };
        cells.iter().filter_map(phrase).collect::<Vec<_>>().join(", ")
    }
}
